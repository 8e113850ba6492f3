"""The stored form of a model: every kind of object that a file can hold, and its fields.

The names on the left, and the fields, are the file format. A class that moves or is renamed changes
only its path here, and a renamed attribute becomes ``stored_name=attribute``. Any other change
takes a new format version and a step in `migrations`. A file names kinds, never import paths, so
loading one cannot be made to run other code.
"""

from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any

import msgspec

# fmt: off
_DECLARED = {
    "detector": ("detector.detector.FittedDetector",
        "method family format label normal roles encoding model classes categories attacks_seen "
        "threshold calibration baseline histograms fingerprints training"),
    "summary": ("detector.detector.TrainingSummary",
        "rows fitted_rows skipped_rows set_aside_share features ignored parameters seed "
        "false_alarms expected_false_alarm_rate expected_false_alarms_per_day train_seconds "
        "flowsieve_version headline warnings notes findings"),
    "diagnostic": ("records.diagnostics.Diagnostic", "code values"),
    "calibration": ("detector.threshold.Calibration", "scores held_out"),
    "baseline": ("detector.baseline.Baseline",
        "typical low high shares group_by group_of frequent seen"),
    "histograms": ("detector.drift.Histograms", "edges shares"),
    "encoding": ("features.encoding.Encoding", "features ngrams"),
    "feature": ("features.encoding.Feature", "name meaning unit levels logged low span median"),
    "ngrams": ("features.ngrams.NGrams", "source grams runs owners"),

    "auto": ("methods.auto.AutoModel",
        "profile failures tail known unknown_class additive"),
    "tcp-failures": ("methods.normal_profile.TcpFailures",
        "proto failed_share tries tcp few_tries"),
    "known-attacks": ("methods.auto.KnownAttacks", "trees tail namer named"),
    "boosted-trees": ("learn.classifiers.boosting.BoostedTrees",
        "parents features lows highs values outputs gains"),
    "centres": ("learn.novelty.centres.Centres", "points weights categorical rises"),
    "tail-probability": ("learn.novelty.tail.TailProbability", "knots"),

    "svm-model": ("methods.svm.SvmModel", "encoding detector namer"),
    "svc": ("learn.svm.classifier.HybridSVC",
        "C gamma degree coef0 poly_gamma rbf_weight poly_weight tol class_weight n_features_in_ "
        "classes_ class_weight_ gamma_ support_ support_vectors_ n_support_ dual_coef_ intercept_ "
        "n_iter_ n_kernel_evaluations_"),
    "one-class-svm-model": ("methods.svm.OneClassSvmModel", "encoding svm"),
    "one-class-svm": ("learn.svm.one_class.HybridOneClassSVM",
        "nu gamma poly_weight degree coef0 poly_gamma rbf_weight tol n_features_in_ gamma_ "
        "support_ support_vectors_ n_support_ dual_coef_ intercept_ n_iter_ n_kernel_evaluations_"),

    "rules-then-svm": ("methods.rules_svm.RulesThenSvm",
        "rules sureness=confidence svm svm_features"),
    "rule": ("learn.classifiers.rules.Rule", "conditions label support precision"),
    "condition": ("learn.classifiers.rules.Condition", "column operator value"),

    "one-against-rest": ("methods.delete_one.OneAgainstRest", "svms columns"),
    "one-network": ("methods.delete_one.OneNetwork", "encoding network"),
    "network": ("learn.classifiers.network.NetworkClassifier",
        "n_hidden max_iter patience validation_fraction random_state n_features_in_ classes_ "
        "best_iter_ n_iter_ training_errors_ validation_errors_ gradient_norms_ coefs_ "
        "intercepts_"),

    "perceptron-kernel-model": ("methods.perceptron_kernel.PerceptronKernelModel",
        "candidates kept ensemble"),
    "candidates": ("methods.perceptron_kernel.Candidates", "encoding clusters"),
    "cluster-features": ("learn.cluster_features.ClusterFeatures", "fuzzy peaks farthest"),
    "fuzzy-c-means": ("learn.clustering.fuzzy.FuzzyCMeans",
        "n_clusters max_iter tol m init random_state n_features_in_ n_iter_ cluster_centers_ "
        "labels_"),
    "density-peaks": ("learn.clustering.density_peaks.DensityPeaks",
        "n_clusters cutoff n_features_in_ cutoff_ density_ delta_ labels_ points_ point_labels_ "
        "cluster_centers_"),
    "perceptron-kernel": ("learn.classifiers.perceptron_kernel.PerceptronKernelClassifier",
        "n_hidden n_neighbors C gamma member_columns random_state n_features_in_ classes_ priors_ "
        "member_columns_ members_ scales_"),
    "nearest-vote": ("learn.classifiers.nearest_vote.NearestVote",
        "n_neighbors n_features_in_ classes_ points_ counts_"),

    "som-network-model": ("methods.som_network.SomNetworkModel", "symbols classifier"),
    "map-model": ("methods.som_network.MapModel", "symbols som usual_distance"),
    "symbols": ("methods.som_network.Symbols", "coding encoding probabilities"),
    "conditional-probability": ("learn.conditional_probability.ConditionalProbabilityEncoder",
        "smooth cv categorical_features random_state n_features_in_ classes_ categorical_ "
        "categories_ probabilities_"),
    "som-network": ("learn.classifiers.som_network.SOMNetworkClassifier",
        "shape n_epochs n_hidden purity random_state n_jobs n_features_in_ classes_ map_ counts_ "
        "networks_"),
    "som": ("learn.clustering.som.SelfOrganizingMap",
        "shape n_epochs neighborhood ordering_steps init random_state n_features_in_ n_iter_ "
        "cluster_centers_ unit_positions_ labels_ hits_"),
}
# fmt: on


@dataclass(frozen=True)
class Kind:
    path: str
    """Of the class, which is imported only when a file holds it."""
    attributes: dict[str, str]
    """By their stored names."""

    def to_state(self, instance: object) -> dict[str, Any]:
        return {name: getattr(instance, attribute) for name, attribute in self.attributes.items()}

    def from_state(self, state: dict[str, Any]) -> Any:
        """Raises if a field is missing or unknown or, in a dataclass, of the wrong type."""
        if state.keys() != self.attributes.keys():
            raise ValueError(f"these are not the fields of {self.path}")
        module, _, name = self.path.rpartition(".")
        cls = getattr(import_module(module), name)
        values = {self.attributes[name]: value for name, value in state.items()}
        if not hasattr(cls, "get_params"):
            return msgspec.convert(values, cls)
        estimator = cls()  # Parameters that came after the file keep their defaults.
        vars(estimator).update(values)
        return estimator


KINDS = {
    name: Kind(
        f"flowsieve.{path}",
        {field.partition("=")[0]: field.rpartition("=")[2] for field in declared.split()},
    )
    for name, (path, declared) in _DECLARED.items()
}


def kinds_for(classes: tuple[type, ...]) -> dict[str, Kind]:
    """`KINDS`, and the dataclasses in a method's `stored`, under their own names."""
    own = {
        cls.__name__: Kind(path_of(cls), {field.name: field.name for field in fields(cls)})
        for cls in classes
    }
    return own | KINDS


def path_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"
