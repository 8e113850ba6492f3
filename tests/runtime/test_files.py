import os
import subprocess
import sys

import pytest

from flowsieve.runtime.files import write_whole


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(type(fault)), write_whole(path) as stream:
        stream.write(b"new")
        raise fault
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_kill_leaves_the_old_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    program = (
        "import os, sys; from flowsieve.runtime.files import write_whole\n"
        "with write_whole(sys.argv[1]) as s: s.write(b'new'); s.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -9
    assert path.read_text() == "old"


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with write_whole(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with write_whole(pipe) as stream:
        stream.write(b"new")
    assert (os.read(reader, 9), pipe.is_fifo()) == (b"new", True)
    os.close(reader)


@pytest.mark.parametrize("umask", [0, 0o022, 0o277])
def test_a_private_file_is_its_owners_alone_from_the_first_byte(tmp_path, umask):
    (path := tmp_path / "model").touch()
    path.chmod(0o666)
    before = os.umask(umask)
    try:
        with write_whole(path, private=True):
            assert [draft.stat().st_mode & 0o777 for draft in tmp_path.glob(".*")] == [0o600]
    finally:
        os.umask(before)
    assert path.stat().st_mode & 0o777 == 0o600
