"""The commonest services, told by a port or by each side's first bytes, under Zeek's names."""

import numpy as np
import polars as pl

from flowsieve.readers.capture.flows import Ended
from flowsieve.readers.capture.layouts import TCP, UDP
from flowsieve.readers.capture.tcp import OTH
from flowsieve.readers.ports import DNS_PORTS

_HTTP_METHODS = (b"GET ", b"POST", b"HEAD", b"PUT ", b"DELE", b"OPTI", b"PATC", b"CONN", b"PROP")


def name_services(ended: Ended) -> pl.Series:
    flows, orig, resp = ended
    asked, answered = (np.ascontiguousarray(side["lead"]) for side in (orig, resp))
    port = np.ascontiguousarray(resp["port"])
    has_data = (orig["payload"] > 0) | (resp["payload"] > 0)
    udp = has_data & (flows["protocol"] == UDP)
    tcp = has_data & (flows["protocol"] == TCP) & (flows["state"] != OTH)
    greeted = tcp & _starts(answered, b"220")
    signs = {
        "dns": (udp & np.isin(port, DNS_PORTS)) | (tcp & (port == 53)),
        "dhcp": udp & np.isin(port, (67, 68)),
        "ntp": udp & (port == 123),
        "ssl": tcp & _starts(asked, b"\x16\x03"),
        "ssh": tcp & (_starts(asked, b"SSH-") | _starts(answered, b"SSH-")),
        "smtp": greeted & _starts(asked, b"EHLO", b"HELO", b"ehlo", b"helo"),
        "ftp": greeted & ((port == 21) | _starts(asked, b"USER")),
        "pop3": tcp & _starts(answered, b"+OK"),
        "http": tcp & _starts(asked, *_HTTP_METHODS),
    }
    choice = np.select(list(signs.values()), range(len(signs)), len(signs))
    return pl.Series([*signs, None]).gather(choice)


def _starts(lead: np.ndarray, *prefixes: bytes) -> np.ndarray:
    """The prefixes are ASCII, and all of one length."""
    first = lead >> 8 * (8 - len(prefixes[0]))
    return np.logical_or.reduce([first == int.from_bytes(prefix) for prefix in prefixes])
