"""Reports pytest's results, and leaves out the files that a trial does not need."""

from __future__ import annotations

import os
from typing import Any

from . import plan

_INTERRUPTED, _CRASHED, _NO_TESTS = 2, 3, 5


def pytest_load_initial_conftests(early_config: Any) -> Any:
    if plan.TESTS_ONLY:
        early_config.known_args_namespace.cov_source = []  # pytest-cov then stays off.
    yield


# This is what `pytest.hookimpl(hookwrapper=True)` does. Importing pytest from here would be too early.
pytest_load_initial_conftests.pytest_impl = {"hookwrapper": True}  # type: ignore[attr-defined]


def pytest_configure(config: Any) -> None:
    if plan.claim_reporting():
        config.pluginmanager.register(_Reporter(config))
        config.add_cleanup(plan.release_reporting)
    elif not hasattr(config, "workerinput"):  # A worker of pytest-xdist collects, and its controller reports.
        return
    if not plan.DECIDES:  # Failures are expected here, and must not keep other tests from running.
        config.option.continue_on_collection_errors = True
        config.option.maxfail = int(plan.STOPS_AT_FAILURE)
    if plan.ONLY is not None:
        config.pluginmanager.register(_Selector(set(plan.ONLY)))


class _Selector:
    def __init__(self, only: set[str]) -> None:
        self.only = only

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        if exitstatus == _NO_TESTS:  # The chosen files may belong to a runner that the command starts next.
            session.exitstatus = 0

    def pytest_make_collect_report(self, collector: Any) -> Any:
        """A file that is not wanted is not even imported."""
        from _pytest.reports import CollectReport

        path = str(getattr(collector, "path", None) or collector.fspath)
        is_module = os.path.isfile(path) and not path.endswith("__init__.py")
        if is_module and plan.relative(path) not in self.only:
            return CollectReport(collector.nodeid, "passed", None, [])
        return None


class _Reporter:
    def __init__(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.cases: list[tuple[str, str, str, str, int | None]] = []

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._add(report, "failed")

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_known_outcome = report.outcome in ("passed", "failed", "skipped")  # Plugins add others, such as "rerun".
        if is_known_outcome and (report.when == "call" or not report.passed):
            self._add(report, report.outcome)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        plan.report(self.cases)
        if session.shouldfail or session.shouldstop or exitstatus in (_INTERRUPTED, _CRASHED):
            plan.report_early_stop()

    def _add(self, report: Any, status: str) -> None:
        file, _, name = report.nodeid.partition("::")
        path = plan.relative(os.path.join(self.root, file)) or file
        line = report.location[1] if getattr(report, "location", None) else None
        message = _message(report) if status == "failed" else ""
        self.cases.append((path, name, status, message, None if line is None else line + 1))


def _message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)[:2000]
    about_a_fixture = getattr(report.longrepr, "errorstring", "")
    return about_a_fixture.partition("\n")[0] or "\n".join(str(report.longrepr).splitlines()[-3:])
