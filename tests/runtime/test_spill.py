import tempfile
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from flowsieve.runtime.spill import Spill


def test_what_threads_put_comes_back_in_any_order_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    frames = [pl.DataFrame({"n": range(size), "text": str(size)}) for size in range(1, 4000, 97)]
    with Spill() as spill, ThreadPoolExecutor(4) as pool:
        readers = list(pool.map(spill.put, frames))
        nothing, text = spill.put_bytes(b""), spill.put_bytes(b"text")
        for _ in range(2):
            back = pool.map(lambda read: read(), reversed(readers))
            assert all(a.equals(b) for a, b in zip(back, reversed(frames), strict=True))
        assert (nothing(), text()) == (b"", b"text")
        assert not list(tmp_path.iterdir())


def test_a_full_disk_names_the_folder_and_the_remedy():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="Set TMPDIR") as caught, Spill() as spill:
            spill.put_bytes(bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.filename == tempfile.gettempdir()
