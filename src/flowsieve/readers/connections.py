"""Any frame with Zeek's column names, to records of the connection schema."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from flowsieve.readers.cells import to_text
from flowsieve.readers.connection_values import REQUIRED, TYPES, convert, find_faults, respelled
from flowsieve.readers.contract import ReadOptions
from flowsieve.records.connections import OUTCOME_OF_STATE, connection_schema
from flowsieve.records.errors import InputError
from flowsieve.records.labels import codes_for, name_key, read_labels
from flowsieve.records.records import SKIPPED, Records, make_meta
from flowsieve.records.schema import Column, Role
from flowsieve.runtime.threads import map_threads

LABEL, ATTACK_NAME, SENSOR = "label", "detailedlabel", "sensor"
ONLY_IN_CONN = ("conn_state", "orig_pkts")
"""Zeek's other logs have the endpoints too, but neither of these."""
UNSUPPLIED = {
    "zeek": (),
    "pcap": (),
    "suricata": ("orig_bytes", "resp_bytes"),
    "suricata-netflow": ("orig_bytes", "resp_bytes"),
    "gcp": ("service",),
    **dict.fromkeys(
        ("argus", "nfdump", "goflow2", "aws-vpc", "azure"), ("service", "orig_bytes", "resp_bytes")
    ),
}
"""The columns that are empty in a table extracted from each sensor's records."""

_NAMES = {name_key(name): name for name in (*TYPES, LABEL, ATTACK_NAME, SENSOR)}
_NAMES["detlabel"] = ATTACK_NAME
_IOT23_TAIL = "tunnelparentslabeldetailedlabel"
"""Three columns in one, where a table was made by splitting an IoT-23 log at its tabs."""


def schema_name(name: str, label: str | None = None) -> str | None:
    """Which column a file's column is, however it is spelled. `label` is the user's choice."""
    usual = _NAMES.get(name_key(name))
    if label is None or usual in TYPES:
        return usual
    if name_key(name) == name_key(label):
        return LABEL
    return None if usual == LABEL else usual


def has_connection_columns(names: Iterable[str]) -> bool:
    found = {schema_name(name) for name in names}
    return found.issuperset(REQUIRED) and not found.isdisjoint(ONLY_IN_CONN)


def require(columns: Collection[str], needed: Iterable[str], file: str) -> None:
    if missing := [name for name in needed if name not in columns]:
        raise InputError(f"{file}: these connections have no {', '.join(missing)}. Log them too.")


def conform(
    frame: pl.DataFrame,
    file: str,
    options: ReadOptions,
    *,
    rows: np.ndarray,
    lines: np.ndarray,
    sensor: str = "conn",
    unread: Iterable[str] = (),
) -> Records:
    """Convert text or typed columns, and move the rows with an impossible value to `skipped`.

    `rows` and `lines` say where each row was in the file, and `unread` which columns it has
    beside those of the frame.
    """
    raw, others = _name_columns(frame, file, options)
    if len(named := _sensors(raw)) == 1 and named[0] in UNSUPPLIED:
        sensor = named[0]
        raw = {name: values for name, values in raw.items() if name not in UNSUPPLIED[sensor]}
    if "uid" in raw and sensor != "zeek":
        raw["uid"] = to_text(raw["uid"])
    columns = map_threads(convert, (raw[name] for name in TYPES if name in raw))
    table = pl.DataFrame([*columns, *(_labels(raw) if options.needs_labels else ())])
    skipped = SKIPPED.to_frame()
    if (reasons := find_faults(table, raw)) is not None:
        bad = reasons.is_not_null().to_numpy()
        where = {"row": rows[bad], "line": lines[bad], "reason": reasons.drop_nulls()}
        skipped = pl.DataFrame({"file": file, **where}).cast(SKIPPED)
        table, rows = table.filter(~bad), rows[~bad]
    records = as_records(table, file, options, rows, sensor)
    ignored = (
        Column(name, Role.IGNORED, "not in every sensor's logs") for name in (*others, *unread)
    )
    return replace(records, schema=records.schema.extended(ignored), skipped=skipped)


def as_records(
    table: pl.DataFrame, file: str, options: ReadOptions, rows: np.ndarray, sensor: str
) -> Records:
    """Records from a table whose columns are already in order, typed and checked."""
    table = completed(table)
    labels = {}
    if LABEL in table.columns:
        names = table.get_column(ATTACK_NAME, default=None)
        labels = read_labels(
            table[LABEL],
            file,
            normal=options.normal,
            names=names,
            codes=codes_for(options.label or LABEL, None),
            strict=options.strict_labels,
        )
    label_columns = (Column(name, Role.LABEL) for name in (LABEL, ATTACK_NAME) if name in table)
    meta = make_meta(table.height, file=file, row=rows, time=table["ts"], **labels)
    return Records(table, connection_schema(sensor, table).extended(label_columns), meta)


def completed(table: pl.DataFrame) -> pl.DataFrame:
    """With each connection's outcome, and zeros for the values that are rightly unset."""
    # Zeek leaves a lone packet's duration unset, and not every protocol has ports.
    zeros = [name for name in ("id.orig_p", "id.resp_p", "duration") if name in table.columns]
    return table.with_columns(pl.col(zeros).fill_null(0), *_outcome(table))


def _name_columns(
    frame: pl.DataFrame, file: str, options: ReadOptions
) -> tuple[dict[str, pl.Series], list[str]]:
    """The columns that are used, under the schema's names, and the names of the rest."""
    raw: dict[str, pl.Series] = {}
    others = []
    for column in frame:
        name = schema_name(column.name, options.label)
        if name is None and name_key(column.name) == _IOT23_TAIL:
            column, name = column.cast(pl.String).str.replace(r"^\S*\s+", ""), LABEL
        if name is not None and name not in raw:
            raw[name] = column.alias(name)
        elif column.name != "outcome":
            others.append(column.name)
    require(raw, REQUIRED, file)
    if options.label is not None and LABEL not in raw and frame.height:
        raise InputError(f"{file}: there is no column {options.label}. Check --label.")
    return raw, others


def _sensors(raw: dict[str, pl.Series]) -> list[str]:
    """An extracted table says which sensor each row came from."""
    return raw[SENSOR].cast(pl.String).unique().to_list() if SENSOR in raw else []


def _labels(raw: dict[str, pl.Series]) -> list[pl.Series]:
    """The verdict and the attack's name, which copies of IoT-23 often leave in one column."""
    if LABEL not in raw:
        return []
    verdict, *names = (raw[name].cast(pl.String) for name in (LABEL, ATTACK_NAME) if name in raw)
    if not verdict.unique().str.strip_chars().str.contains("   ", literal=True).any():
        return [verdict, *names]
    verdict, first_name = verdict.str.strip_chars().str.splitn("   ", 2).struct.unnest()
    name = pl.concat_str([first_name, *names], separator="-", ignore_nulls=True)
    return [verdict.alias(LABEL), pl.select(name.alias(ATTACK_NAME)).to_series()]


def _outcome(table: pl.DataFrame) -> list[pl.Expr]:
    if "conn_state" not in table.columns:
        return []
    text = table["conn_state"].dtype
    outcome = pl.lit(respelled(table["conn_state"], OUTCOME_OF_STATE.get, text))
    outcome = outcome.fill_null(pl.lit("other", text))
    if "resp_pkts" in table.columns:
        stateless = (pl.col("proto") != "tcp") & (pl.col("proto") != "udp")
        replied = pl.when(pl.col("resp_pkts") > 0).then(pl.lit("completed", text))
        outcome = (
            pl.when(~stateless)
            .then(outcome)
            .otherwise(replied.otherwise(pl.lit("unanswered", text)))
        )
    return [outcome.alias("outcome")]
