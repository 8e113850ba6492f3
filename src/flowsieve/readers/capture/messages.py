"""The names in DNS messages, TLS hellos and HTTP requests.

Each parser reads `data` from `at` and never at or past `end`, in time linear in what it reads and
writes. It appends two lines to `text`: the name, and the DNS answers. Bytes that are not printable
ASCII are written as \\xNN. `out.used` is the length of `text`, which needs `MOST_TEXT` more.
"""

from typing import Any

import numpy as np

from flowsieve.readers.capture.layouts import big_endian, helper
from flowsieve.runtime.jit import subroutine

FOUND, INCOMPLETE, INVALID = range(3)
HTTP_METHODS = (
    *("GET", "POST", "HEAD", "PUT", "DELETE", "OPTIONS", "PATCH", "CONNECT", "TRACE", "PROPFIND"),
    *("PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH"),
)
_CONNECT = HTTP_METHODS.index("CONNECT")
_METHOD_LEADS = np.array([int.from_bytes(f"{name} ".encode()[:4]) for name in HTTP_METHODS])
_METHOD_SIZES = np.array([len(name) for name in HTTP_METHODS])
_HTTP_VERSION, _HOST, _SCHEME_END = (int.from_bytes(b) for b in (b" HTTP/1.", b"host:", b"://"))
_LOWER_CASE = int.from_bytes(b"    \0")

_LONGEST_NAME, _MOST_ANSWER_TEXT = 255, 2048
MOST_TEXT = 2 * 4 * _LONGEST_NAME + _MOST_ANSWER_TEXT + 64
_A, _NS, _CNAME, _PTR, _MX, _TXT, _AAAA, _SRV = 1, 2, 5, 12, 15, 16, 28, 33
_DNS_HEADER, _RECORD_HEADER, _POINTER = 12, 10, 0xC0
_HANDSHAKE, _CLIENT_HELLO, _TLS_HEADER, _BEFORE_SESSION_ID = 0x1603, 1, 5, 38
_NEWLINE, _RETURN, _SPACE, _COMMA, _DOT, _COLON, _SLASH, _BACKSLASH = b"\n\r ,.:/\\"
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_TXT_PREFIX = np.frombuffer(b"TXT ", np.uint8)


@subroutine
def _put(text: np.ndarray, out: Any, byte: Any) -> None:
    text[out.used] = byte
    out.used += 1


@helper
def _put_text(text: np.ndarray, out: Any, data: np.ndarray, at: int, end: int) -> None:
    for place in range(at, min(end, at + _LONGEST_NAME)):
        byte = np.int64(data[place])
        if _SPACE <= byte < 0x7F and byte != _COMMA and byte != _BACKSLASH:
            _put(text, out, byte)
        else:
            _put(text, out, _BACKSLASH)
            _put(text, out, ord("x"))
            _put(text, out, np.int64(_HEX[byte >> 4]))
            _put(text, out, np.int64(_HEX[byte & 15]))


@subroutine
def _put_number(text: np.ndarray, out: Any, number: int, base: int) -> None:
    unit = 1
    while unit * base <= number:
        unit *= base
    while unit:
        _put(text, out, np.int64(_HEX[number // unit % base]))
        unit //= base


@subroutine
def _put_name_alone(text: np.ndarray, out: Any, data: np.ndarray, at: int, end: int) -> int:
    _put_text(text, out, data, at, end)
    _put(text, out, _NEWLINE)
    _put(text, out, _NEWLINE)
    return FOUND


@helper
def read_dns(data: np.ndarray, at: int, end: int, event: Any, text: np.ndarray, out: Any) -> int:
    """A query or response with a question. Answers that are cut or malformed are left out."""
    if at + _DNS_HEADER > end:
        return INVALID
    flags, questions = big_endian(data, at + 2, 2), big_endian(data, at + 4, 2)
    if flags >> 11 & 15 or not questions:  # An update or a notification is no look-up.
        return INVALID
    mark = out.used
    place = _put_dns_name(text, out, data, at, at + _DNS_HEADER, end)
    if place < 0 or place + 4 > end:
        out.used = mark
        return INVALID
    event.id, event.is_response = big_endian(data, at, 2), flags >> 15
    event.type, event.status = big_endian(data, place, 2), flags & 15
    _put(text, out, _NEWLINE)
    place, mark = place + 4, out.used
    for _ in range(big_endian(data, at + 6, 2) if event.is_response and questions == 1 else 0):
        place = _past_dns_name(data, place, end) + _RECORD_HEADER
        if place > end or out.used - mark > _MOST_ANSWER_TEXT:
            break
        kind, after = big_endian(data, place - 10, 2), place + big_endian(data, place - 2, 2)
        if after > end:
            break
        before = out.used
        if _put_answer(text, out, data, at, place, after, kind):
            _put(text, out, _COMMA)
        else:
            out.used = before
        place = after
    out.used -= out.used > mark
    _put(text, out, _NEWLINE)
    return FOUND


@helper
def _put_dns_name(
    text: np.ndarray, out: Any, data: np.ndarray, base: int, at: int, end: int
) -> int:
    """Where the name ends, or -1. Pointers count from `base`, and towards the name's limit."""
    after, length, mark = -1, 0, out.used
    while at < end:
        size = big_endian(data, at, 1)
        if size == 0:
            return at + 1 if after < 0 else after
        length += 1 if size >= _POINTER else size + 1
        if length > _LONGEST_NAME or at + (2 if size >= _POINTER else size + 1) > end:
            break
        if size >= _POINTER:
            after = at + 2 if after < 0 else after
            at = base + (big_endian(data, at, 2) & 0x3FFF)
        elif size < 64:
            if out.used > mark:
                _put(text, out, _DOT)
            _put_text(text, out, data, at + 1, at + 1 + size)
            at += 1 + size
        else:
            break
    return -1


@subroutine
def _past_dns_name(data: np.ndarray, at: int, end: int) -> int:
    while at < end and 0 < data[at] < _POINTER:
        at += 1 + big_endian(data, at, 1)
    return at + (2 if at < end and data[at] else 1)


@subroutine
def _put_answer(
    text: np.ndarray, out: Any, data: np.ndarray, base: int, at: int, end: int, kind: int
) -> bool:
    """As Zeek logs it. False for a type that has no text here."""
    if kind == _A and end - at == 4:
        for place in range(at, end):
            _put_number(text, out, big_endian(data, place, 1), 10)
            _put(text, out, _DOT)
        out.used -= 1
    elif kind == _AAAA and end - at == 16:
        _put_ipv6(text, out, data, at)
    elif kind in (_NS, _CNAME, _PTR, _MX, _SRV):
        at += 2 if kind == _MX else 6 if kind == _SRV else 0
        return _put_dns_name(text, out, data, base, at, end) >= 0
    elif kind == _TXT and at < end:
        size = min(big_endian(data, at, 1), end - at - 1)  # Only the first of its strings.
        for letter in range(len(_TXT_PREFIX)):
            _put(text, out, np.int64(_TXT_PREFIX[letter]))
        _put_number(text, out, size, 10)
        _put(text, out, _SPACE)
        _put_text(text, out, data, at + 1, at + 1 + size)
    else:
        return False
    return True


@subroutine
def _put_ipv6(text: np.ndarray, out: Any, data: np.ndarray, at: int) -> None:
    """The longest run of two or more zero groups becomes "::"."""
    gap, longest, run = 8, 1, 0
    for group in range(8):
        run = 0 if big_endian(data, at + 2 * group, 2) else run + 1
        if run > longest:
            gap, longest = group - run + 1, run
    for group in range(8):
        if group == gap:
            _put(text, out, _COLON)
        if gap <= group < gap + longest:
            continue
        if group:
            _put(text, out, _COLON)
        _put_number(text, out, big_endian(data, at + 2 * group, 2), 16)
    if gap + longest == 8:
        _put(text, out, _COLON)


@subroutine
def starts_tls(lead: int, size: int) -> bool:
    """Whether a segment of `size` bytes, whose first eight are `lead`, may start a hello."""
    return lead >> 48 == _HANDSHAKE and (size <= _TLS_HEADER or lead >> 16 & 0xFF == _CLIENT_HELLO)


@helper
def read_tls(data: np.ndarray, end: int, hello: np.ndarray, text: np.ndarray, out: Any) -> int:
    """The server name, as soon as it has arrived. `hello` is room as large as `data`."""
    at = size = 0
    while at + _TLS_HEADER <= end and big_endian(data, at, 2) == _HANDSHAKE:
        after = at + _TLS_HEADER + big_endian(data, at + 3, 2)
        for place in range(at + _TLS_HEADER, min(after, end)):
            hello[size] = data[place]
            size += 1
        at = after
    if size < 4:
        return INCOMPLETE
    whole = 4 + big_endian(hello, 1, 3)
    if hello[0] != _CLIENT_HELLO or whole <= _BEFORE_SESSION_ID:
        return INVALID
    end, at = min(size, whole), _BEFORE_SESSION_ID
    for width in (1, 2, 1):  # The session id, the ciphers and the compression methods.
        at += width + (big_endian(hello, at, width) if at + width <= end else 0)
    at += 2
    while at + 4 <= end:
        after = at + 4 + big_endian(hello, at + 2, 2)
        if big_endian(hello, at, 2) == 0 and at + 9 <= after <= end:
            stop = min(at + 9 + big_endian(hello, at + 7, 2), after)
            return _put_name_alone(text, out, hello, at + 9, stop)
        at = after
    return INCOMPLETE if size < whole else _put_name_alone(text, out, hello, 0, 0)


@subroutine
def may_start_http(lead: int) -> bool:
    if not ord("C") <= lead >> 56 <= ord("U"):
        return False
    for method in range(len(_METHOD_LEADS)):  # noqa: SIM110, as Numba has no generators here.
        if _METHOD_LEADS[method] == lead >> 32:
            return True
    return False


@subroutine
def _find(data: np.ndarray, at: int, end: int, byte: int) -> int:
    while at < end and data[at] != byte:
        at += 1
    return at


@helper
def read_http(data: np.ndarray, end: int, event: Any, text: np.ndarray, out: Any) -> int:
    """The host of a request: from its target if that has one, as for a proxy, or its header."""
    line_end = _find(data, 0, end, _NEWLINE)
    if line_end == end:
        return INCOMPLETE
    target = _find(data, 0, line_end, _SPACE) + 1
    version = line_end - 9 - (line_end > 0 and data[line_end - 1] == _RETURN)
    if version < max(target, 4) or big_endian(data, version, 8) != _HTTP_VERSION:
        return INVALID
    event.type = len(_METHOD_LEADS)
    for method in range(len(_METHOD_LEADS)):
        if _METHOD_LEADS[method] == big_endian(data, 0, 4) and _METHOD_SIZES[method] == target - 1:
            event.type = method
    if event.type == _CONNECT:
        return _put_name_alone(text, out, data, target, version)
    host = _find(data, target, version, _SLASH) + 2
    if target + 2 < host <= version and big_endian(data, host - 3, 3) == _SCHEME_END:
        stop = min(_find(data, host, version, _SLASH), _find(data, host, version, ord("?")))
        user_end = _find(data, host, stop, ord("@"))
        return _put_name_alone(text, out, data, user_end + 1 if user_end < stop else host, stop)
    while True:
        at = line_end + 1
        line_end = _find(data, at, end, _NEWLINE)
        if line_end >= end:
            return INCOMPLETE
        if line_end - at <= 1:
            return _put_name_alone(text, out, data, 0, 0)
        if line_end - at >= 5 and big_endian(data, at, 5) | _LOWER_CASE == _HOST:
            at += 5
            while at < line_end and data[at] <= _SPACE:
                at += 1
            while line_end > at and data[line_end - 1] <= _SPACE:
                line_end -= 1
            return _put_name_alone(text, out, data, at, line_end)
