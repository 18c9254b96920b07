"""Reports the results of unittest's runner, which Django's uses too."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import plan

_STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addSubTest": "failed",
}


def attach(runner_class: Any) -> None:
    run = runner_class.run

    def run_and_report(runner: Any, suite: Any) -> Any:
        if not plan.claim_reporting():
            return run(runner, suite)
        if not plan.DECIDES:
            runner.failfast = plan.STOPS_AT_FAILURE
        if plan.ONLY is not None:
            _select(suite, set(plan.ONLY))
        make_result = runner._makeResult
        runner._makeResult = lambda: _listen(make_result())
        try:
            result = run(runner, suite)
        finally:
            plan.release_reporting()
        if result.shouldStop:
            plan.report_early_stop()
        return result

    runner_class.run = run_and_report


def _select(suite: Any, only: set[str]) -> None:
    if not hasattr(suite, "_tests"):
        return
    suite._tests = [test for test in suite._tests if hasattr(test, "_tests") or _identify(test)[0] in only]
    for test in suite._tests:
        _select(test, only)


def _listen(result: Any) -> Any:
    for method, status in _STATUSES.items():
        setattr(result, method, _reporting(getattr(result, method), status))
    return result


def _reporting(add: Any, status: str) -> Any:
    def add_and_report(test: Any, *details: Any) -> Any:
        is_passing_subtest = bool(details) and details[-1] is None
        if not is_passing_subtest:
            error = details[-1] if details and isinstance(details[-1], tuple) else None
            message = f"{error[0].__name__}: {error[1]}"[:2000] if error and status == "failed" else ""
            plan.report([(*_identify(test), status, message, None)])
        return add(test, *details)

    return add_and_report


def _identify(test: Any) -> tuple[str, str]:
    """The test's file and name."""
    kind = type(test)
    if kind.__name__ == "_FailedTest":  # This stands for a module that could not be imported.
        return _file_of_module(test._testMethodName), ""
    if kind.__module__.partition(".")[0] in ("unittest", "doctest"):
        return "", str(test.id())
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return plan.relative(file) or "", f"{kind.__qualname__}::{test._testMethodName}"


def _file_of_module(name: str) -> str:
    for folder in sys.path:
        file = os.path.join(folder, *name.split(".")) + ".py"
        if os.path.isfile(file):
            return plan.relative(file) or name
    return name
