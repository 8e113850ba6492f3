"""The messages of a capture as events: each DNS query with its response, hellos and requests."""

import numpy as np
import polars as pl

from flowsieve.readers.capture.addresses import address_text
from flowsieve.readers.capture.layouts import SECOND, in_seconds
from flowsieve.readers.capture.messages import HTTP_METHODS
from flowsieve.readers.capture.streams import DNS, HTTP, MESSAGE
from flowsieve.readers.traffic_batches import as_events
from flowsieve.records.traffic import EVENT_KINDS

_ANSWER_TIMEOUT = 30 * SECOND
_MOST_WAITING = 1 << 18
"""Queries that await a response. Past it, the oldest are given out as unanswered."""
_RECORD_TYPES = {
    1: "A",
    2: "NS",
    5: "CNAME",
    6: "SOA",
    10: "NULL",
    12: "PTR",
    13: "HINFO",
    15: "MX",
    16: "TXT",
    25: "KEY",
    28: "AAAA",
    33: "SRV",
    35: "NAPTR",
    43: "DS",
    46: "RRSIG",
    47: "NSEC",
    48: "DNSKEY",
    52: "TLSA",
    64: "SVCB",
    65: "HTTPS",
    99: "SPF",
    249: "TKEY",
    251: "IXFR",
    252: "AXFR",
    255: "*",
    257: "CAA",
}
_STATUSES = (
    "NOERROR FORMERR SERVFAIL NXDOMAIN NOTIMP REFUSED YXDOMAIN YXRRSET NXRRSet NOTAUTH NOTZONE"
)
_STATUS_NAMES = pl.Series([*_STATUSES.split(), *(f"unknown-{code}" for code in range(11, 16))])
_METHOD_NAMES = pl.Series([*HTTP_METHODS, None])


class Names:
    """Turns `MessageFinder`'s batches into `EVENTS` frames. Holds the unanswered queries."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._waiting = np.zeros(0, MESSAGE), pl.Series(dtype=pl.String)

    def events(self, found: np.ndarray, text: bytes, at_end: bool = False) -> pl.DataFrame:
        lines = pl.Series([text.decode()]).str.split("\n").explode().head(-1)
        held = len(self._waiting[0])
        found = np.concatenate([self._waiting[0], found])
        names = pl.concat([self._waiting[1], lines.gather_every(2)])
        is_response, time = found["is_response"], found["time"]
        ends = {
            (side, part): np.where(is_response, found[f"{other}_{part}"], found[f"{side}_{part}"])
            for side, other in (("source", "target"), ("target", "source"))
            for part in ("high", "low", "port")
        }
        dns = np.flatnonzero(found["kind"] == DNS)
        look_up = pl.DataFrame([*ends.values(), found["id"].copy(), found["type"].copy()])
        keys = look_up.hash_rows().to_numpy()[dns]
        response, is_told = _responses(dns[np.argsort(keys, kind="stable")], np.sort(keys), found)

        waits = np.zeros(len(found), bool)
        if not at_end and len(found):
            is_recent = time[dns] > time[-1] - _ANSWER_TIMEOUT
            waits[dns[(response[dns] < 0) & is_recent][-_MOST_WAITING:]] = True
        self._waiting = found[waits], names.filter(waits)

        kept = np.flatnonzero(~waits & ~is_told)
        answer = pl.Series(response[kept]).replace(-1, None)
        kind, number = found["kind"][kept], pl.Series(found["type"][kept])
        types = number.replace_strict(
            _RECORD_TYPES, default="query-" + number.cast(pl.String), return_dtype=pl.String
        )
        methods = _METHOD_NAMES.gather(np.where(kind == HTTP, number, len(HTTP_METHODS)))
        table = {
            "row": found["number"][kept],
            "ts": in_seconds(time[kept]),
            "id.orig_h": address_text(ends["source", "high"][kept], ends["source", "low"][kept]),
            "id.resp_h": address_text(ends["target", "high"][kept], ends["target", "low"][kept]),
            "id.resp_p": ends["target", "port"][kept],
            "kind": EVENT_KINDS.categories.gather(kind),
            "name": names.gather(kept).replace("", None),
            "type": types.zip_with(pl.Series(kind == DNS), methods),
            "status": _STATUS_NAMES.gather(pl.Series(found["status"].copy()).gather(answer)),
            "answers": lines.gather(2 * (answer - held) + 1).replace("", None),
        }
        return as_events(pl.DataFrame(table), self._file)


def _responses(
    order: np.ndarray, keys: np.ndarray, found: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each message's response, or -1; and which responses a query's event already tells of.

    `order` lists the DNS messages by `keys`, and then by arrival. A response whose query was not
    captured is its own.
    """
    response, is_told = np.full(len(found), -1), np.zeros(len(found), bool)
    is_response, time = found["is_response"][order], found["time"][order]
    places = np.where(is_response, np.arange(len(order)), len(order) - 1)
    following = np.minimum.accumulate(places[::-1])[::-1]
    is_answered = is_response[following] & (keys[following] == keys)
    is_answered &= time[following] - time < _ANSWER_TIMEOUT
    response[order[is_answered]] = order[following[is_answered]]
    follows_its_like = (keys[1:] == keys[:-1]) & (np.diff(time) < _ANSWER_TIMEOUT)
    is_told[order[1:]] = is_response[1:] & follows_its_like
    return response, is_told
