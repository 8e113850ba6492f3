"""How a delimited file is written: its separator, its header, and any titles above that."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from flowsieve.readers.splitting import split_fields, text_lines

SEPARATORS = ",;\t|"
_FIRST_LINES, _FEWEST_SPACED = 60, 10
"""The lines that decide the dialect, and the rows needed to tell "a, b, c" from prose."""
_NAME = re.compile(r"(?:[\w#/%.-]+ ){0,2}[\w#/%.-]*(?<![.])")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    header: list[str] | None
    preamble: int
    """The number of lines before the first record."""
    titles: int = 0
    """How many of those are neither empty nor the header."""
    has_records: bool = True


@lru_cache(maxsize=1)  # Recognising a file and parsing it both ask.
def sniff(start: bytes) -> Dialect | None:
    """None unless most of these whole lines have the same number of fields, and several."""
    lines = text_lines(start)
    numbers = lines.str.contains(r'[^\s,;|"]').arg_true().head(_FIRST_LINES)
    if numbers.is_empty():
        return None
    best, separator, width, rows = 0, "", 0, []
    first_lines = lines[numbers]
    for mark in filter("".join(first_lines).__contains__, SEPARATORS):
        fields = split_fields(first_lines, mark)
        widths = Counter(count for count in fields.list.len() if count and count > 1)
        if not widths:
            continue
        count, usual = max((count, usual) for usual, count in widths.items())
        # A decimal comma in every cell must not outvote the real separator.
        score = count * (usual - 1) * (2 if mark == "," else 5)
        starts_alike = fields.head(2).list.len().to_list() == [usual, usual]
        if score > best and (starts_alike or 2 * count >= len(numbers) or max(count, usual) >= 10):
            best, separator, width, rows = score, mark, usual, fields.to_list()
    if not best:
        return None
    rows = [[cell.strip() for cell in row or []] for row in rows]
    position = _header_position(rows, width)
    if position is None:
        # A damaged first record must be counted as one, and not be taken for a title.
        parts = first_lines.str.split(separator).to_list()
        first = next((i for i, row in enumerate(parts) if _is_record(row)), 0)
        return Dialect(separator, width, None, numbers[first], first)
    header = _header_names(rows[position], rows[position + 1 :], width)
    is_spaced = separator in ",;" and f"{separator} " in first_lines[position]
    if not _is_tabular(header, rows[position + 1 :], is_spaced):
        return None
    has_records = position + 1 < len(rows)
    return Dialect(separator, len(header), header, numbers[position] + 1, position, has_records)


def is_header(cells: list[str]) -> bool:
    """Whether these are names: hardly a number among them, or the 0, 1, 2 that pandas writes."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    is_counting = len(numbers) > 3 and any(
        numbers == [str(first + step) for step in range(len(numbers))] for first in (0, 1)
    )
    return is_counting or 5 * len(numbers) < _filled(cells)


def _header_position(rows: list[list[str]], width: int) -> int | None:
    """Of the lines above the first record, the fullest that is not a title."""
    above: list[int] = []
    for position, row in enumerate(rows):
        if 2 * _filled(row) < width or _filled(row) < min(2, width - 1):
            continue
        if is_header(row) and (not above or not _numeric(row)):
            above.append(position)
        elif len(row) >= width - 1:
            break

    def fitness(position: int) -> tuple[int, bool]:
        # A comment may have as many commas as the header below it.
        return min(_filled(rows[position]), width - 1), not re.match(r"#+ ?\w+ ", rows[position][0])

    return max(above, key=fitness, default=None)


def _header_names(names: list[str], records: list[list[str]], width: int) -> list[str]:
    full = [row for row in records if len(row) == width]
    is_numbered = len({row[0] for row in full if row[0].isdigit()}) == len(full)
    if len(names) == width - 1 and is_numbered and any(row[-1] for row in full):
        return ["", *names]  # R gives its row names no heading.
    while not names[-1] and not any(len(row) >= len(names) and row[len(names) - 1] for row in full):
        names = names[:-1]
    return names


def _is_tabular(header: list[str], records: list[list[str]], is_spaced: bool) -> bool:
    """Prose has commas too. A table has numbers in it, or else short names and even rows.

    With a space after each comma, as in prose, it also takes enough rows to rule out chance.
    """
    # A growing file may have only its header yet.
    if not records or 2 * sum(map(_numeric, records)) > len(records):
        return True
    if is_spaced and len(records) < _FEWEST_SPACED and not any(map(_numeric, records)):
        return False
    is_even = 2 * sum(len(row) == len(header) for row in records) >= len(records)
    return all(map(_NAME.fullmatch, header)) and (is_even or any(map(_numeric, records)))


def _is_record(cells: list[str]) -> bool:
    bare = [cell.strip(' "') for cell in cells]
    return _numeric(bare[:1]) or (_numeric(bare) and _filled(bare) > 2)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _numeric(cells: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))
