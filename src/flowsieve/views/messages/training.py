"""The words for reasons, and for what training and scoring have to say."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from flowsieve.views.amounts import amount
from flowsieve.views.messages.methods import SPLITS

PORT = "id.resp_p"
MAX_NAMED = 6
"""Of the features that drifted."""


def _icmp(kind: int | None, code: int | None) -> str:
    parts = (
        f"{name} {value}" for name, value in (("type", kind), ("code", code)) if value is not None
    )
    return f"ICMP {', '.join(parts)}"


def _subject(reason: dict[str, Any]) -> str:
    """The feature's meaning. Without a context, its placeholders stay for the caller to fill."""
    meaning = reason["meaning"]
    if "icmp" in reason:
        meaning = re.sub(r"(to |on )?port \{id.resp_p\}", f"with {_icmp(*reason['icmp'])}", meaning)
    if context := reason.get("context"):
        meaning = re.sub(r"\{([\w.]+)\}", lambda found: context.get(found[1], found[0]), meaning)
    return str(meaning or reason["feature"])


def _peers(reason: dict[str, Any]) -> str:
    if "among" not in reason:
        return ""
    name, value = reason["among"]
    if name != PORT:
        return f" where {name} is {value}"
    return f" for {_icmp(*reason['icmp'])}" if "icmp" in reason else f" for port {value}"


def _number(value: float, usual: Sequence[float], unit: str, **reason: Any) -> str:
    (low, _, high), shown, subject = usual, amount(value, unit), _subject(reason)
    least, typical, most = (amount(bound, unit) for bound in usual)
    if value > high and shown != most:
        contrast = f"usually {'at most ' * (low < high)}{most}"
    elif value < low and shown != least:
        contrast = f"usually {'at least ' * (low < high)}{least}"
    else:
        contrast = f"typically {typical}"
    if not (reason["meaning"] and (unit == "count" or subject.startswith("of "))):
        return f"{subject}: {shown} ({contrast}{_peers(reason)})"
    if shown == "1":
        subject = re.sub(r"^(\w+)s\b", r"\1", subject)
    return f"{shown} {subject} ({contrast}{_peers(reason)})"


def _category(reason: dict[str, Any]) -> str:
    if reason["feature"] == PORT and "icmp" in reason:
        return _icmp(*reason["icmp"])
    return f"{_subject(reason)} {'missing' if reason['value'] == '-' else reason['value']}"


def _rare(share: float, **reason: Any) -> str:
    if share and "icmp" not in reason:  # A port's share says nothing exact of an ICMP code.
        return f"{_category(reason)} (rare: {amount(share, 'share')} of normal traffic)"
    return f"{_category(reason)} (rare in normal traffic{_peers(reason)})"


def _combination(**reason: Any) -> str:
    return f"{_category(reason)} (unusual together with the record's other values)"


def _common(share: float, **reason: Any) -> str:
    if reason["feature"] == PORT and "icmp" in reason:
        return _combination(**reason)
    return f"{_category(reason)} ({amount(share, 'share')} of normal traffic)"


def _skipped(count: int, examples: list[list[Any]]) -> str:
    listed = "; ".join(
        f"{file}, {f'line {line:,}' if line else f'row {row:,}'}: {reason.rstrip('.')}"
        for file, row, line, reason in examples
    )
    return f"Skipped {count:,} damaged {'rows' if count > 1 else 'row'}. {listed}."


def _drift(features: list[str]) -> str:
    others = f" and {len(features) - MAX_NAMED} more" * (len(features) > MAX_NAMED)
    return (
        "This traffic no longer looks like the training traffic: "
        f"{', '.join(features[:MAX_NAMED])}{others} moved. If the cause is not an attack, retrain "
        "on recent traffic."
    )


def _set_aside(count: int, of: int, flagged: int, file: str, row: int) -> str:
    return (
        f"{count:,} of {of:,} unlabelled records ({count / of:.1%}), such as row {row:,} of "
        f"{file}, look like attacks and were not learned as normal. The detector flags "
        f"{flagged:,} of them"
        + (", since the rest are like records that it did learn" * (flagged < count / 2))
        + ". Run `detect` on the training files to see those" * bool(flagged)
        + ". If they are harmless, train with --set set_aside=false."
    )


def _trained(
    method: str,
    rows: int,
    format: str,
    selected: int,
    offered: int,
    rate: float | None,
    per_day: float | None,
    worst_rate: float | None,
) -> str:
    finding = (
        f"Trained {method} on {rows:,} {format} records, using {selected} of {offered} features."
    )
    if rate is not None:
        finding += f" Expect it to flag {rate:.2%} of normal records"
        if per_day is not None:
            finding += f", about {amount(per_day)} a day before they are grouped into alerts"
        finding += "."
    if worst_rate is not None:
        finding += f" If the records set aside are harmless, expect about {worst_rate:.1%}."
    return finding


MESSAGES: dict[str, str | Callable[..., str]] = {
    # Reasons.
    "number": _number,
    "missing": lambda **reason: f"{_subject(reason)} missing",
    "never_seen": lambda **reason: f"{_category(reason)} (never seen in normal traffic)",
    "rare": _rare,
    "common": _common,
    "combination": _combination,
    # Reading and scoring.
    "skipped": _skipped,
    "counted": "{what}: {count:,}",
    "unscored": "{count:,} records could not be scored.",
    "drift": _drift,
    "benchmark_model": "This model was trained on {trained} records, and old benchmarks say little "
    "about today's traffic. Train on your own logs for verdicts to act on.",
    "other_sensor": "This model was trained on {trained} records and these are {sensor}. Sensors "
    "cut and count connections differently, so false alarms may rise.",
    "training_records": "About {share:.0%} of these records are the model's own training records, "
    "so these figures flatter it. Evaluate on records that it has not seen.",
    # Training.
    "trained": _trained,
    "sampled": "Of {rows:,} records, a sample of {kept:,} spread over the whole input was used. "
    "Window features saw every record.",
    "assumed_normal": "{count:,} records have no label, and are assumed to be mostly normal.",
    "unlabelled_unused": "{count:,} unlabelled records were not learned from.",
    "only_normal": "Every labelled record is normal, so whatever is unlike normal traffic will be "
    "flagged.",
    "set_aside": _set_aside,
    "held_out": lambda count, split: (
        f"The threshold was set on {count:,} normal records that the "
        f"fit never saw, held out {SPLITS[split]}."
    ),
    "cross_fitted": lambda count, split: (
        f"The threshold was set on {count:,} normal records, each "
        f"scored by a fit that never saw it. They were split {SPLITS[split]}."
    ),
    "in_sample": "The threshold was set on the training records themselves, so expect more false "
    "alarms than asked for. Train with --false-alarms, on enough records to spare some.",
    "too_few": "Too few records to support {false_alarms:.3%} false alarms: it takes {needed:,} "
    "normal ones to set the threshold on, and there were {count:,}. It is a cautious guess, so "
    "attacks may be missed. Train on more traffic.",
    "text": "{text}",  # A sentence that a file of format 1 holds ready-made.
}
