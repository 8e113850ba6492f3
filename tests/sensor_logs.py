"""Checks that hold for the parser of every sensor's log."""

import json
import pickle
from itertools import pairwise

import polars as pl
from hypothesis import strategies as st

import flowsieve as fs
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic import read_traffic, traffic_files
from flowsieve.readers.traffic_batches import join_traffic
from flowsieve.records.records import join_batches

CUTS = st.lists(st.integers(0, 24), min_size=1, max_size=4)
EDITS = st.lists(st.tuples(st.integers(0, 400), st.binary(max_size=3)), min_size=1, max_size=3)


def read_lines(tmp_path, lines, **options):
    (path := tmp_path / "log").write_text("".join(f"{line}\n" for line in lines))
    return fs.read(path, **options)


def parse_whole(parser_class, head, text):
    parser = parser_class("log", head, ReadOptions())
    return join_batches([parser.parse(text), parser.parse(b"")])


def check_cuts_change_nothing(parser_class, lines, cuts):
    """Each piece goes to a new parser, which has only the last one's state to go by."""
    encoded = [f"{line}\n".encode() for line in lines]
    text = b"".join(encoded)
    whole = parse_whole(parser_class, text, text)
    batches, state = [], None
    pieces = (b"".join(encoded[start:end]) for start, end in pairwise([0, *sorted(cuts), None]))
    for piece in (*filter(None, pieces), b""):
        parser = parser_class("log", b"" if state else text, ReadOptions())
        if state:
            parser.restore(json.loads(state))
        batches.append(parser.parse(piece))
        state = json.dumps(parser.state())
    pieced = join_batches(batches)
    assert len(whole)
    assert pieced.table.equals(whole.table)
    assert pieced.meta.equals(whole.meta)
    assert pieced.skipped.equals(whole.skipped)
    assert pieced.counts == whole.counts


def check_damage_stays_in_its_row(parser_class, header, line, edits):
    """The rows round an edited one are as before, and it is read, skipped or counted."""
    good, damaged = line.encode(), _edited(line.encode(), edits)
    top = "".join(f"{text}\n" for text in header).encode()
    clean, records = (
        parse_whole(parser_class, top + good, top + b"\n".join([*lines, b""]))
        for lines in ([good, good], [good, damaged, good])
    )
    assert records.table[[0, -1]].equals(clean.table)
    assert len(records) + len(records.skipped) + sum(records.counts.values()) == 3
    assert records.meta["row"][-1] == 3 - sum(records.counts.values())
    assert records.skipped.select("row", "line").rows() in ([], [(2, len(header) + 2)])


def read_all_traffic(source, **options):
    """Each file is pickled first, as on its way to another process."""
    options = ReadOptions(**options)
    files = pickle.loads(pickle.dumps(traffic_files(source, options)))
    return join_traffic([batch for file in files for batch in read_traffic(file, options)])


def traffic_in_pieces(parser_class, lines, cuts):
    """Each piece goes to a new parser, which has only the last one's state to go by."""
    encoded = [f"{line}\n".encode() for line in lines]
    pieces = (b"".join(encoded[start:end]) for start, end in pairwise([0, *sorted(cuts), None]))
    batches, state = [], None
    for piece in (*filter(None, pieces), b""):
        parser = parser_class("log", b"" if state else b"".join(encoded), ReadOptions())
        if state:
            parser.restore(json.loads(state))
        batches.append(parser.parse_traffic(piece))
        state = json.dumps(parser.state())
    return join_traffic(batches)


def check_damage_costs_one_event(parser_class, header, lines, edits):
    """Whatever is done to the middle line, the other two give the events that they did."""
    first, damaged, last = (line.encode() for line in lines)
    top = "".join(f"{text}\n" for text in header).encode()
    parser = parser_class("log", top + first, ReadOptions())
    chunk = top + b"\n".join([first, _edited(damaged, edits), last, b""])
    found = join_traffic([parser.parse_traffic(chunk), parser.parse_traffic(b"")])
    clean = traffic_in_pieces(parser_class, [*header, lines[0], lines[2]], []).events
    assert found.events.filter(pl.col("row") != 2).drop("row").equals(clean.drop("row"))
    assert len(found.events) + len(found.skipped) + sum(found.counts.values()) == 3


def _edited(line, edits):
    for place, inserted in edits:
        place = 1 + place % (len(line) - 2)
        line = line[:place] + inserted.replace(b"\n", b"") + line[place + 1 :]
    return line
