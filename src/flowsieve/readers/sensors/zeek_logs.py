"""Which of Zeek's logs a row belongs to, and the events that its name logs hold."""

import re
from collections.abc import Collection
from pathlib import PurePath

import polars as pl

from flowsieve.readers.connections import ONLY_IN_CONN
from flowsieve.readers.sensors.sensor_log import Lines
from flowsieve.records.traffic import EVENT_KINDS

CONN, OTHER = "conn", "other"
PATH_KEYS = ("_path", "@stream")
"""Where JSON rows name their log."""
OPEN_LOGS = ("conn_long", "open_conn")
"""Reports on connections that are still open, and will be in the conn log when they end."""
CONNECTION_LOGS = (CONN, *OPEN_LOGS)
SHARED_FIELDS = ("ts", "uid", "id.orig_h", "id.resp_h", "id.resp_p")
EVENT_FIELDS = {
    "dns": ("query", "qtype_name", "rcode_name", "answers"),
    "ssl": ("server_name",),
    "quic": ("server_name",),
    "http": ("host", "method", "uri"),
}
"""What is read from each name log, beside the shared fields."""
TELLING_FIELDS = {
    CONN: ONLY_IN_CONN,
    "sip": ("call_id", "request_path"),  # It has a method too, so it is ruled out before http.
    "dns": ("query", "trans_id"),
    "quic": ("client_initial_dcid",),
    "ssl": ("server_name", "established"),
    "http": ("method", "request_body_len"),
}
"""Where a row does not name its log, it is of the first log that has one of its fields."""

_REPEATING_LOGS = (*OPEN_LOGS, "open_dns", "open_http", "open_ssl")
"""Each has the fields of another log, so only its name tells them apart."""
_LOG_IN_NAME = re.compile(
    rf"(?:^|[^a-z0-9])({'|'.join((*_REPEATING_LOGS, CONN, *EVENT_FIELDS))})(?![a-z]|-summary)"
)


def log_in_name(file: str) -> str:
    """The log that a file is named for, as in "sensor1_dns.08:00:00-09:00:00.log.gz", or ""."""
    found = _LOG_IN_NAME.findall(PurePath(file).name.lower())
    return found[-1] if found else ""


def log_with(fields: Collection[str]) -> str:
    """The first log that has one of these fields."""
    logs = (log for log, telling in TELLING_FIELDS.items() if any(f in fields for f in telling))
    return next(logs, OTHER)


def logs_with_any(keys: Collection[str]) -> set[str]:
    logs = {log_with([key]) for key in keys} - {OTHER}
    return logs - {"http"} if "sip" in logs else logs


def sole_name_log(keys: Collection[str]) -> str:
    """The name log that has these keys, if no other log has any. Any of its fields may be unset."""
    logs = logs_with_any(keys)
    return logs.pop() if len(logs) == 1 and logs <= EVENT_FIELDS.keys() else OTHER


def which_log(path: str, told: str, file: str) -> str:
    """The log of a row, from the `path` that it gives, if any, and the log `told` by its fields."""
    if not (path := path.strip().lower()):
        named = log_in_name(file)
        return named if told in named.split("_") else told
    if path in (CONN, *EVENT_FIELDS, *_REPEATING_LOGS):
        return path
    # Sites name logs of their own, such as conn_dmz. Other protocols' logs have a `method` too.
    return told if told == CONN or path.startswith(told) else path[:40]


def log_of_rows(frame: pl.DataFrame, file: str, usual: str) -> pl.Series:
    """`which_log` for each JSON row. One with no telling field is taken for the `usual` log."""
    path = pl.coalesce(*(key for key in PATH_KEYS if key in frame), pl.lit(""))
    told = [
        pl.when(pl.any_horizontal(pl.col(present).is_not_null())).then(pl.lit(log))
        for log, telling in TELLING_FIELDS.items()
        if (present := [field for field in telling if field in frame])
    ]
    kinds = frame.with_columns(path=path, told=pl.coalesce(*told, pl.lit(usual)))["path", "told"]
    is_alike = kinds.height and all((column == column[0]).all() for column in kinds)
    distinct = kinds.head(1) if is_alike else kinds.unique()
    logs = pl.Series("log", [which_log(a, b, file) for a, b in distinct.rows()], pl.String)
    if is_alike:
        return logs.new_from_index(0, kinds.height)
    return kinds.join(distinct.with_columns(logs), kinds.columns, maintain_order="left")["log"]


def events_in(found: Lines, log: str) -> Lines:
    """Rows of one name log, under the names in `records.traffic.EVENTS`."""

    def field(name: str) -> pl.Expr:
        if name not in found.frame:
            return pl.lit(None, pl.String)
        is_list = found.frame[name].dtype == pl.List
        return pl.col(name).list.join(",").replace("", None) if is_list else pl.col(name)

    if log == "dns":
        names = ("name", "type", "status", "answers")
        columns = dict(
            zip(names, map(field, EVENT_FIELDS[log]), strict=True), kind=pl.lit("dns", EVENT_KINDS)
        )
    elif log == "http":
        name = http_host(field("method"), field("host"), field("uri"))
        columns = {"kind": pl.lit("http", EVENT_KINDS), "name": name, "type": field("method")}
    else:
        columns = {"kind": pl.lit("tls", EVENT_KINDS), "name": field("server_name")}
    return found.select({name: field(name) for name in SHARED_FIELDS} | columns)


def http_host(method: pl.Expr, host: pl.Expr, target: pl.Expr) -> pl.Expr:
    """A request to a proxy names its target in the request line, whatever its Host header says."""
    return pl.when(method == "CONNECT").then(pl.coalesce(target, host)).otherwise(host)
