"""What the review asks of this run, and where the answers go."""

from __future__ import annotations

import marshal
import os
from os import O_APPEND, O_CREAT, O_WRONLY, close, write
from os import open as open_file  # Tests often replace the functions of `os`, so these are bound early.

HOME: str = globals()["__spec__"].loader_state
with open(os.path.join(HOME, "plan.marshal"), "rb") as _file:
    _PLAN = marshal.load(_file)

ROOTS: list[str] = _PLAN["roots"]
ONLY: list[str] | None = _PLAN["only"]  # The test files to run. None is all.
DECIDES: bool = _PLAN["decides"]  # Such a run is only listened to.
TESTS_ONLY: bool = _PLAN["tests_only"]  # Nobody reads what a coverage tool or a linter says of such a run.
STOPS_AT_FAILURE: bool = _PLAN["stops_at_failure"]
STATEMENTS: list[tuple[str, int, int, int]] = _PLAN["statements"]
PYTEST_FALLBACK: str = _PLAN["pytest_fallback"]
_CLAIM = "AIOX_PROBE_REPORTER"


def relative(path: str) -> str | None:
    """The path within the repository, or None for one outside it."""
    absolute = os.path.abspath(path)
    for root in ROOTS:
        if absolute.startswith(root + "/"):
            return absolute[len(root) + 1 :]
    return None


def claim_reporting() -> bool:
    """Only the outermost runner reports. One that a test starts is part of that test."""
    if os.environ.get(_CLAIM) == HOME:
        return False
    os.environ[_CLAIM] = HOME
    append("runner", "\n")
    if DECIDES:
        _leave_the_environment()
    return True


def _leave_the_environment() -> None:
    """The programs that the tests start then run just as they do for the user."""
    others = [folder for folder in os.environ.pop("PYTHONPATH", HOME).split(":") if folder != HOME]
    if others:
        os.environ["PYTHONPATH"] = ":".join(others)


def release_reporting() -> None:
    os.environ.pop(_CLAIM, None)


def append(name: str, text: str) -> None:
    """One write to a file in append mode is safe between processes, and survives a kill."""
    try:
        descriptor = open_file(f"{HOME}/out/{name}", O_WRONLY | O_APPEND | O_CREAT, 0o600)
    except OSError:  # A test may have dropped its rights, or used up the descriptors.
        return
    write(descriptor, text.encode("utf-8", "backslashreplace"))
    close(descriptor)


def report(cases: list[tuple[str, str, str, str, int | None]]) -> None:
    """Each case is a file, a name, a status, a message and a line."""
    import json

    append(f"cases-{os.getpid()}.jsonl", "".join(json.dumps(case) + "\n" for case in cases))


def report_early_stop() -> None:
    append("stopped-early", "\n")
