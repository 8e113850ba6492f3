"""Addresses, held as two 64-bit halves, as text."""

import socket

import numpy as np
import polars as pl

from flowsieve.readers.capture.layouts import IPV4_PREFIX

_OCTETS = np.array([f"{octet}{end}" for end in ".\n" for octet in range(256)], "S4").view(np.uint32)


def address_text(high: np.ndarray, low: np.ndarray) -> pl.Series:
    octets = low.astype(">u4").view(np.uint8).reshape(-1, 4) + np.array([0, 0, 0, 256], np.int16)
    lines = _OCTETS[octets].tobytes().translate(None, b"\0")
    text = pl.read_lines(lines).to_series() if lines else pl.Series(dtype=pl.String)
    if len(ipv6 := np.flatnonzero((high != 0) | (low >> 32 != IPV4_PREFIX >> 32))):
        packed = np.column_stack([high[ipv6], low[ipv6]]).astype(">i8").view("V16").ravel().tolist()
        spelled = {address: socket.inet_ntop(socket.AF_INET6, address) for address in set(packed)}
        text = text.scatter(ipv6, [spelled[address] for address in packed])
    return text
