# The public names. Type checkers read this file, and so does __init__.py.

from .api.detection import alerts as alerts
from .api.detection import watch as watch
from .api.detector import Detector as Detector
from .api.detector import load as load
from .api.detector import train as train
from .api.hunting import hunt as hunt
from .api.inspection import inspect as inspect
from .api.site_hunting import mark as mark
from .api.studies import compare as compare
from .api.studies import reproduce as reproduce
from .api.studies import select as select
from .features.encoder import RecordEncoder as RecordEncoder
from .learn.classifiers.perceptron_kernel import (
    PerceptronKernelClassifier as PerceptronKernelClassifier,
)
from .learn.classifiers.rule_list import RuleClassifier as RuleClassifier
from .learn.classifiers.som_network import SOMNetworkClassifier as SOMNetworkClassifier
from .learn.clustering.density_peaks import DensityPeaks as DensityPeaks
from .learn.clustering.fuzzy import FuzzyCMeans as FuzzyCMeans
from .learn.clustering.som import SelfOrganizingMap as SelfOrganizingMap
from .learn.conditional_probability import (
    ConditionalProbabilityEncoder as ConditionalProbabilityEncoder,
)
from .learn.novelty.estimator import ProfileDetector as ProfileDetector
from .learn.selection.ant_colony import AntColonySelector as AntColonySelector
from .learn.selection.delete_one import DeleteOneRanking as DeleteOneRanking
from .learn.selection.elimination import RankedElimination as RankedElimination
from .learn.selection.gain_ratio import GainRatioSelector as GainRatioSelector
from .learn.selection.relief import ReliefF as ReliefF
from .learn.svm.classifier import HybridSVC as HybridSVC
from .learn.svm.one_class import HybridOneClassSVM as HybridOneClassSVM
from .readers.reading import read as read
from .records.errors import InputError as InputError
from .records.errors import InputWarning as InputWarning
from .records.records import Records as Records
from .studies.datasets import download as download
from .views.charts import plot as plot
from .views.report import report as report
from .views.result import Result as Result

__version__: str
