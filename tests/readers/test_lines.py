import numpy as np
import pytest

from flowsieve.readers.lines import count_byte, find_bytes, whole_lines
from flowsieve.readers.sources import list_entries


def test_bytes_are_counted_and_found_across_pieces():
    values = np.random.default_rng(0).integers(256, size=700_000, dtype=np.uint8)
    expected = np.flatnonzero(values == ord("\n"))
    assert np.array_equal(find_bytes(values.tobytes(), lambda byte: byte == ord("\n")), expected)
    assert count_byte(values.tobytes(), "\n") == len(expected)
    assert not len(find_bytes(b"", lambda byte: byte == 0))


@pytest.mark.parametrize("longest", [3, 12, 500])
def test_chunks_hold_every_line_whether_or_not_a_block_ends_with_one(tmp_path, longest):
    lengths = np.random.default_rng(0).integers(longest, size=400_000 // longest)
    text = b"".join(b"x" * length + b"\n" for length in lengths)
    (path := tmp_path / "lines").write_bytes(text)
    chunks = list(whole_lines(list_entries(path)[0].open(1 << 14)))
    assert len(chunks) > 5
    assert all(chunk.endswith(b"\n") for chunk in chunks)
    assert b"".join(chunks) == text
