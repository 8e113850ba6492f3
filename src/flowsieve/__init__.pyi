# The public names. Type checkers read this file, and so does __init__.py.

from flowsieve.api.detection import alerts as alerts
from flowsieve.api.detection import watch as watch
from flowsieve.api.detector import Detector as Detector
from flowsieve.api.detector import load as load
from flowsieve.api.detector import train as train
from flowsieve.api.hunting import hunt as hunt
from flowsieve.api.inspection import inspect as inspect
from flowsieve.api.site_hunting import mark as mark
from flowsieve.api.studies import compare as compare
from flowsieve.api.studies import reproduce as reproduce
from flowsieve.api.studies import select as select
from flowsieve.features.encoder import RecordEncoder as RecordEncoder
from flowsieve.learn.classifiers.perceptron_kernel import (
    PerceptronKernelClassifier as PerceptronKernelClassifier,
)
from flowsieve.learn.classifiers.rule_list import RuleClassifier as RuleClassifier
from flowsieve.learn.classifiers.som_network import SOMNetworkClassifier as SOMNetworkClassifier
from flowsieve.learn.clustering.density_peaks import DensityPeaks as DensityPeaks
from flowsieve.learn.clustering.fuzzy import FuzzyCMeans as FuzzyCMeans
from flowsieve.learn.clustering.som import SelfOrganizingMap as SelfOrganizingMap
from flowsieve.learn.conditional_probability import (
    ConditionalProbabilityEncoder as ConditionalProbabilityEncoder,
)
from flowsieve.learn.novelty.estimator import ProfileDetector as ProfileDetector
from flowsieve.learn.selection.ant_colony import AntColonySelector as AntColonySelector
from flowsieve.learn.selection.delete_one import DeleteOneRanking as DeleteOneRanking
from flowsieve.learn.selection.elimination import RankedElimination as RankedElimination
from flowsieve.learn.selection.gain_ratio import GainRatioSelector as GainRatioSelector
from flowsieve.learn.selection.relief import ReliefF as ReliefF
from flowsieve.learn.svm.classifier import HybridSVC as HybridSVC
from flowsieve.learn.svm.one_class import HybridOneClassSVM as HybridOneClassSVM
from flowsieve.readers.reading import read as read
from flowsieve.records.errors import InputError as InputError
from flowsieve.records.errors import InputWarning as InputWarning
from flowsieve.records.records import Records as Records
from flowsieve.studies.datasets import download as download
from flowsieve.views.charts import plot as plot
from flowsieve.views.report import report as report
from flowsieve.views.result import Result as Result

__version__: str
