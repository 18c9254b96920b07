import os
import sys
import threading

import pytest

from aiox_delegate.changes import file_stats
from aiox_delegate.model.errors import InputError
from aiox_delegate.process import second_core
from support.project import TASK

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def two_cores(monkeypatch):
    """The test runner may have threads of its own."""
    monkeypatch.setattr(second_core, "is_usable", lambda: True)


def test_the_value_comes_from_another_process(two_cores):
    assert second_core.start(os.getppid)() == os.getpid()


def test_the_caller_meets_the_error_of_work_that_fails(two_cores):
    with pytest.raises(ZeroDivisionError):
        second_core.start(lambda: 1 // 0)()


def test_an_expected_error_is_passed_on_without_a_second_try(two_cores):
    def work():
        raise InputError(f"failed in {os.getppid()}", "mend it")

    with pytest.raises(InputError, match=f"failed in {os.getpid()}$") as raised:
        second_core.start(work)()
    assert raised.value.hint == "mend it"


def test_work_whose_process_dies_is_done_again(two_cores):
    caller = os.getpid()
    assert second_core.start(lambda: "done" if os.getpid() == caller else os._exit(9))() == "done"


def test_a_program_with_threads_does_not_fork():
    answers = []
    thread = threading.Thread(target=lambda: answers.append(second_core.start(os.getpid)()))
    thread.start()
    thread.join()
    assert answers == [os.getpid()]


def test_a_scan_that_two_processes_share_sees_every_file(tmp_path, two_cores, monkeypatch):
    names = {f"lib/{number}/{rest}" for number in range(601) for rest in ("a.py", "deep/ü.py")}
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    shared = file_stats.scan(tmp_path, tmp_path / "runs", None)
    monkeypatch.setattr(second_core, "is_usable", lambda: False)
    assert shared.keys() == names
    assert shared == file_stats.scan(tmp_path, tmp_path / "runs", None)


def test_a_launch_is_planned_by_the_command_itself_if_its_fork_dies(project):
    dying = (
        "import os, pickle; pickle.load = lambda _: os._exit(9); "
        "from aiox_delegate.cli.main import delegate; delegate()"
    )
    launched = project.call(sys.executable, "-c", dying, "codex", *TASK, "--dry-run")
    assert (launched.code, launched.out.splitlines()[0]) == (0, "STATUS=dry-run")
