import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from aiox_delegate.system import processes
from aiox_delegate.system.files import PARTIAL_SUFFIX, replacing, write_atomic


def test_writers_at_once_never_mix(tmp_path):
    contents = [bytes([number]) * (1000 * number) for number in range(1, 9)]

    def write_and_read(content):
        write_atomic(tmp_path / "file", content)
        return (tmp_path / "file").read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write_and_read, contents * 30)) <= set(contents)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_next_write_clears_away_a_killed_one_and_keeps_the_mode(tmp_path):
    (tmp_path / "file").touch(0o750)
    (tmp_path / f".file{PARTIAL_SUFFIX}").write_text("half of something longer")
    write_atomic(tmp_path / "file", "new")
    [file] = tmp_path.iterdir()
    assert (file.read_text(), file.stat().st_mode & 0o700) == ("new", 0o700)


def test_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError), replacing(tmp_path / "file") as file:
        file.write(b"new")
        raise OSError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_start_time_is_steady_where_there_is_no_proc(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    started = processes.start_time(os.getpid())
    assert abs(started - psutil.Process().create_time()) < 3 and processes.is_alive(os.getpid(), started)
    assert not processes.is_alive(os.getpid(), started + 1)
