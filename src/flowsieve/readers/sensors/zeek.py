"""Zeek's logs, as tab-separated text or JSON, one kind to a file or mixed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from flowsieve.readers.connection_values import ENDPOINTS, REQUIRED, TYPES
from flowsieve.readers.connections import ATTACK_NAME, LABEL, ONLY_IN_CONN, require, schema_name
from flowsieve.readers.contract import Format, ReadOptions
from flowsieve.readers.sensors.json_lines import Keys, read_objects
from flowsieve.readers.sensors.sensor_log import Lines, SensorLog
from flowsieve.readers.sensors.zeek_logs import (
    CONN,
    CONNECTION_LOGS,
    EVENT_FIELDS,
    OPEN_LOGS,
    OTHER,
    PATH_KEYS,
    SHARED_FIELDS,
    TELLING_FIELDS,
    events_in,
    log_of_rows,
    log_with,
    logs_with_any,
    sole_name_log,
    which_log,
)
from flowsieve.readers.sensors.zeek_text import IOT23_GAP, parts, read_fields
from flowsieve.readers.traffic_batches import join_traffic
from flowsieve.records.labels import name_key
from flowsieve.records.limits import check_columns
from flowsieve.records.records import Records, join_batches
from flowsieve.records.traffic import Traffic

_OTHER_ROWS = "Zeek {} rows left out"
_COUNTS = ("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes")
_LOGGED_AS = TYPES | dict.fromkeys((*_COUNTS, "orig_bytes", "resp_bytes"), pl.Int64)
_CONNECTION_FIELDS = (*TYPES, "local_orig", "local_resp")
_OTHER_SPELLINGS = {name.replace(".", "_"): TYPES[name] for name in ENDPOINTS}
_NAMING_KEYS = (*PATH_KEYS, "id", *_OTHER_SPELLINGS)
_TELLING_KEYS = tuple(name for fields in TELLING_FIELDS.values() for name in fields)
_NO_HEADER = "not JSON, and there is no #fields header above it"
_KEYS_WITHIN = 1 << 16
"""The bytes at the start of a JSON log that are searched for the keys that this site logs."""

_DIRECTIVE = re.compile(r"#(separator|empty_field|unset_field|path|fields)([\t ,;|])(.*)")
JSON_KEY = re.compile(rb'"([^"\\\n]{1,80})"\s*:')
_JSON_PATH = re.compile(rb'"(?:_path|@stream)": ?"([^"]*)')
_EPOCH_TIME = re.compile(rb'.*"ts": ?\d')


def recognises(head: bytes) -> bool:
    """Any of Zeek's logs, since a stream of several may not reach a connection for long."""
    if re.search(rb'(?m)^[ \t"]*#(separator |fields\W+(\w+\W+)?ts\W)', head[:4096]):
        return True
    keys = _json_keys(head) if re.search(rb"(?m)^[ \t]*\{", head[:_KEYS_WITHIN]) else set()
    return "ts" in keys and not keys.isdisjoint(("uid", "_path", *ONLY_IN_CONN))


def _json_keys(head: bytes) -> set[str]:
    return {key.decode(errors="replace") for key in set(JSON_KEY.findall(head, 0, _KEYS_WITHIN))}


class ZeekLog(SensorLog):
    """Lines are JSON until a `#fields` header says otherwise."""

    sensor = "zeek"

    def __init__(self, name: str, head: bytes, options: ReadOptions) -> None:
        super().__init__(name, head, options)
        self.header = {"empty_field": "(empty)", "unset_field": "-", "path": ""}
        self.header["keys"] = sorted(_json_keys(head))
        self._is_mixed = False

    def parse(self, chunk: bytes) -> Records:
        return join_batches([*map(self._records, self._runs(chunk))] or [self._records(b"")])

    def parse_traffic(self, chunk: bytes) -> Traffic:
        return join_traffic([*map(self._traffic, self._runs(chunk))])

    def logs_in(self, head: bytes) -> set[str]:
        """The logs that a file's first lines may hold, going by their headers and keys alone."""
        logs: set[str] = set()
        for lines in self._runs(head):
            if "fields" in self.header:
                logs.add(self._text_log())
                continue
            paths = {path.decode(errors="replace") for path in _JSON_PATH.findall(lines)} or {""}
            told = logs_with_any(self.header["keys"]) or {OTHER}
            logs.update(which_log(path, log, self.name) for path in paths for log in told)
        return logs

    def _runs(self, chunk: bytes) -> Iterator[bytes]:
        """Each run of rows, while the header above it is in force."""
        for part, is_comment in parts(chunk):
            if is_comment:
                self._obey(part.decode(errors="replace").strip())
                self.lines += 1
            else:
                yield part

    def _obey(self, comment: str) -> None:
        # A spreadsheet pads each line to the widest, and may quote its cells.
        if not (directive := _DIRECTIVE.fullmatch(comment.replace('"', "").rstrip("\t,;|"))):
            return
        name, separator, value = directive.groups()
        if name == "separator":  # A new header begins. Its `#fields` line shows the separator.
            self.header["path"] = ""
        elif name == "fields":
            fields = value.replace(IOT23_GAP, separator).split(separator)
            check_columns(self.name, len(fields))
            self.header |= {"fields": fields, "separator": separator, "gaps": IOT23_GAP in value}
        else:
            self.header[name] = value.strip()

    def _records(self, lines: bytes) -> Records:
        if "fields" not in self.header:
            types = self._connection_keys()
            named = {schema_name(key, self.options.label): key for key in self.header["keys"]}
            types |= {named[name]: pl.String for name in (LABEL, ATTACK_NAME) if name in named}
            found, logs = self._objects(lines, {CONN: types})
            found = found.without(logs.set(logs == CONN, None), _OTHER_ROWS)
            return self.records(replace(found, frame=found.frame.select(*types)))
        if (log := self._text_log()) != CONN:
            return self.records(_left_out(lines, log))
        fields = self.header["fields"]
        names = [schema_name(field, self.options.label) for field in fields]
        needs_labels = self.options.needs_labels or self.options.label is not None
        unwanted = () if needs_labels else (LABEL, ATTACK_NAME)
        wanted = {
            place: (fields[place], _LOGGED_AS.get(name, pl.String))
            for place, name in enumerate(names)
            if name is not None and name not in unwanted and names.index(name) == place
        }
        unread = [field for field, name in zip(fields, names, strict=True) if name is None]
        return self.records(read_fields(lines, self.header, wanted), unread)

    def _traffic(self, lines: bytes) -> Traffic:
        if "fields" not in self.header:
            return self._json_traffic(lines)
        log = self._text_log()
        if log in CONNECTION_LOGS:
            found = self._fields(lines, _CONNECTION_FIELDS)
            require(found.frame.columns, REQUIRED, self.name)
            return self.traffic(found, found.adding(is_open=pl.lit(log in OPEN_LOGS)))
        if log in EVENT_FIELDS:
            found = self._fields(lines, (*SHARED_FIELDS, *EVENT_FIELDS[log]))
            require(found.frame.columns, ("ts", "id.orig_h", "id.resp_h"), self.name)
            return self.traffic(found, events=[events_in(found, log)])
        return self.traffic(_left_out(lines, log))

    def _text_log(self) -> str:
        names = {schema_name(field) or field for field in self.header["fields"]}
        told = log_with(names) if names.issuperset(ENDPOINTS) else OTHER
        return which_log(self.header["path"], told, self.name)

    def _fields(self, lines: bytes, names: tuple[str, ...]) -> Lines:
        keys = [name_key(field) for field in self.header["fields"]]
        wanted = {
            keys.index(name_key(name)): (name, _LOGGED_AS.get(name, pl.String))
            for name in names
            if name_key(name) in keys
        }
        return read_fields(lines, self.header, wanted)

    def _connection_keys(self) -> dict[str, Any]:
        """Unset keys are absent, so only the file's first records show what this site logs."""
        seen = {schema_name(key) for key in self.header["keys"]}
        unlogged = [] if seen.isdisjoint(ONLY_IN_CONN) else [*_COUNTS, "conn_state"]
        return {name: kind for name, kind in TYPES.items() if name in seen or name not in unlogged}

    def _json_traffic(self, lines: bytes) -> Traffic:
        types = self._connection_keys() | dict.fromkeys(("local_orig", "local_resp"), pl.String)
        wanted: dict[str, dict[str, Any]] = {
            log: dict.fromkeys(fields, pl.String) for log, fields in EVENT_FIELDS.items()
        }
        wanted["dns"] |= {"answers": [pl.String]}
        found, logs = self._objects(lines, wanted | dict.fromkeys(CONNECTION_LOGS, types))
        present = logs.unique().sort().to_list()
        connections = None
        if not set(present).isdisjoint(CONNECTION_LOGS):
            columns = {name: pl.col(name) for name in types}
            connections = found.select(columns | {"is_open": pl.lit(logs.is_in(OPEN_LOGS))})
            connections = connections.where(logs.is_in(CONNECTION_LOGS))
        events = [events_in(found.where(logs == log), log) for log in present if log in wanted]
        is_read = logs.is_in((*CONNECTION_LOGS, *EVENT_FIELDS))
        return self.traffic(
            found.without(logs.set(is_read, None), _OTHER_ROWS), connections, events
        )

    def _objects(self, lines: bytes, wanted: Mapping[str, Keys]) -> tuple[Lines, pl.Series]:
        """JSON rows with the keys that are wanted of each log, and the log of each row.

        Every key costs time, so those of logs and spellings that the file's start does not show
        are looked for only if some row needs them.
        """
        seen = set(self.header["keys"])
        log = which_log("", log_with(seen), self.name)
        if log in wanted and not self._is_mixed:
            naming = [key for key in _NAMING_KEYS if key in seen or key == "_path"]
            telling = [name for name in _TELLING_KEYS if name in seen]
            found, logs = self._with_keys(lines, wanted[log], [*naming, *telling])
            if (logs == log).all() and not found.frame["id.orig_h"].has_nulls():
                return found, logs
            self._is_mixed = True
        every = {name: kind for keys in wanted.values() for name, kind in keys.items()}
        return self._with_keys(lines, every, [*_NAMING_KEYS, *_TELLING_KEYS])

    def _with_keys(self, lines: bytes, wanted: Keys, extra: list[str]) -> tuple[Lines, pl.Series]:
        keys = {name: _OTHER_SPELLINGS.get(name, pl.String) for name in ("uid", *extra)}
        keys |= {name: TYPES[name] for name in ENDPOINTS} | dict(wanted)
        # Read as text, a number would be printed and then parsed again.
        keys["ts"] = pl.Float64 if _EPOCH_TIME.match(lines) else pl.String
        found = read_objects(lines, keys)
        found = found.adding(**{name: _endpoint(found.frame, name) for name in ENDPOINTS})
        if found.damaged and not found.frame.height and not self.header["keys"]:
            found = replace(found, damaged=dict.fromkeys(found.damaged, _NO_HEADER))
        return found, log_of_rows(found.frame, self.name, sole_name_log(self.header["keys"]))


def _left_out(lines: bytes, log: str) -> Lines:
    rows = sum(map(bool, map(bytes.strip, lines.split(b"\n"))))
    return Lines.nothing(lines.count(b"\n"), {_OTHER_ROWS.format(log): rows} if rows else {})


def _endpoint(frame: pl.DataFrame, name: str) -> pl.Expr:
    """`id.orig_h` is also written `id_orig_h`, and as `orig_h` inside `id`."""
    spellings = [pl.col(key) for key in (name, name.replace(".", "_")) if key in frame]
    if "id" in frame and frame["id"].count():
        spellings.append(pl.col("id").str.json_path_match(name.replace("id", "$")))
    return pl.coalesce(spellings)


ZEEK = Format("zeek", recognises, parser=ZeekLog)
