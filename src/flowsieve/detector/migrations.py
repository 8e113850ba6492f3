"""Model files of earlier formats, brought up to date one object at a time, the innermost first."""

from collections.abc import Callable
from typing import Any

import numpy as np

from flowsieve.detector.baseline import LISTED

State = dict[str, Any]
Build = Callable[[str, State], Any]
"""Makes an object from its kind and its fields."""

# Format 1 named each kind after its class.
# fmt: off
_KINDS_OF_FORMAT_1 = {
    "Calibration": "calibration", "Spread": "histograms", "Encoding": "encoding",
    "Feature": "feature", "NGrams": "ngrams", "AutoModel": "auto", "KnownAttacks": "known-attacks",
    "BoostedTrees": "boosted-trees", "Centres": "centres", "Rarity": "tail-probability",
    "SvmModel": "svm-model", "HybridSVC": "svc", "RulesThenSvm": "rules-then-svm", "Rule": "rule",
    "Condition": "condition", "OneAgainstRest": "one-against-rest", "OneNetwork": "one-network",
    "NetworkClassifier": "network", "PerceptronKernelModel": "perceptron-kernel-model",
    "Candidates": "candidates", "ClusterFeatures": "cluster-features",
    "FuzzyCMeans": "fuzzy-c-means", "DensityPeaks": "density-peaks",
    "PerceptronKernelClassifier": "perceptron-kernel", "NearestVote": "nearest-vote",
    "SomNetworkModel": "som-network-model", "MapModel": "map-model", "Symbols": "symbols",
    "ConditionalProbabilityEncoder": "conditional-probability",
    "SOMNetworkClassifier": "som-network", "SelfOrganizingMap": "som",
}
# fmt: on


def from_format_1(build: Build, kind: str, state: State) -> Any:
    """Build an object of format 1, given the `build` of format 2."""
    if kind in ("Usual", "Exhibit", "Chart"):
        return state  # The detector that holds it takes it apart.
    if kind == "Detector":
        return build("detector", _detector(build, state))
    if kind in ("AutoModel", "KnownAttacks"):
        state["tail"] = state.pop("rarity")
    if kind == "AutoModel":
        state |= {"additive": False, "failures": None}
    return build(_KINDS_OF_FORMAT_1[kind], state)


def _detector(build: Build, state: State) -> State:
    def text(sentence: str) -> Any:
        return build("diagnostic", {"code": "training.text", "values": {"text": sentence}})

    old, exhibits = state["training"], state.pop("exhibits")
    summary = {
        "set_aside_share": 0.0,
        **old,
        "warnings": [text(each) for each in old["warnings"]],
        "notes": [text(each) for each in old["notes"]],
        "findings": {"tables": [t for t in exhibits if t["name"] not in ("ignored", "parameters")]},
    }
    summary["headline"] = text(summary.pop("finding"))
    for held_elsewhere in ("method", "format", "classes", "label", "normal"):
        summary.pop(held_elsewhere, None)
    baseline, histograms = _baseline(state.pop("usual"), state["encoding"]), state.pop("spread")
    return state | {
        "label": old.get("label"),
        "normal": () if old.get("normal") is None else (old["normal"],),
        "roles": {},
        "baseline": build("baseline", baseline),
        "histograms": histograms,
        "fingerprints": np.zeros(0, np.uint64),
        "training": build("summary", summary),
    }


def _baseline(usual: State, encoding: Any) -> State:
    """It had no peer groups, and saw too little of the training records to say "never seen"."""
    frequent = {
        feature.name: {
            level: share
            for level, share in zip(feature.levels, shares[:-1].tolist(), strict=True)
            if share >= LISTED
        }
        for feature, shares in zip(encoding.features, usual["shares"], strict=True)
        if feature.levels is not None
    }
    return {
        **{name: usual[name][None] for name in ("typical", "low", "high")},
        "shares": [shares[None] for shares in usual["shares"]],
        "group_by": None,
        "group_of": np.zeros(0, int),
        "frequent": frequent,
        "seen": {},
    }
