"""Running checks on the trees that evidence needs, side by side where that is safe."""

import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from types import TracebackType

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.evidence import probe as probes
from aiox_delegate.evidence.probe import SuiteProbe
from aiox_delegate.evidence.readers.go import declared_tests
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.evidence.shown import Shown
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Entry, Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult
from aiox_delegate.testcode import file_roles

_MOST_THREADS = 3
_NO_TESTS = r"lint|ruff|mypy|pyright|flake8|\btsc\b|type-?check|format|\bfmt\b|prettier|black|\bbuild\b|\bvet\b|clippy"


class Trial(Struct, frozen=True, kw_only=True):
    """Some checks, to be run on one tree."""

    label: str  # This starts the names of the logs.
    trees: Trees
    checks: tuple[Check, ...]
    probe: SuiteProbe = SuiteProbe()
    timeout: float | None = None  # In seconds, where less than the configured time will do.

    @property
    def key(self) -> str:
        return ascii((self.trees, self.checks, self.probe))


class Bench:
    """Trials that are begun early run side by side. Where two could clash, each runs when it is asked for."""

    def __init__(self, results: Results) -> None:
        self._results = results
        spare_cores = min((os.cpu_count() or 1) - 1, _MOST_THREADS) if results.side_by_side else 0
        self._lead_thread = ThreadPoolExecutor(1) if spare_cores else None
        self._side_threads = ThreadPoolExecutor(spare_cores) if spare_cores else None
        self._begun: dict[str, Future[Shown]] = {}

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        """Nobody waits for what still runs, as after a failed check or an interrupt."""
        with self._results.called_off():
            for threads in filter(None, (self._side_threads, self._lead_thread)):
                threads.shutdown(cancel_futures=True)

    def lead(self, trial: Trial) -> None:
        """Begins the longest trial, which does not queue behind the others."""
        self._submit(self._lead_thread, trial)

    def begin(self, trial: Trial) -> None:
        self._submit(self._side_threads, trial)

    def _submit(self, threads: ThreadPoolExecutor | None, trial: Trial) -> None:
        if threads and trial.key not in self._begun:
            self._begun[trial.key] = threads.submit(self._run, trial)

    def show(self, trial: Trial) -> Shown:
        begun = self._begun.get(trial.key)
        return self._run(trial) if begun is None or begun.cancel() else begun.result()

    def show_confined(self, trial: Trial) -> Shown:
        """Raises `RepositoryError` if the trial could not be run, which must not be taken for a failing test."""
        shown = self.show(trial)
        for result in shown.results:
            if result.unconfinable:
                raise RepositoryError(result.tail, "run `aiox-delegate doctor` to see what the sandbox needs")
        return shown

    def _run(self, trial: Trial) -> Shown:
        return Shown.by([self._run_check(trial, check) for check in trial.checks])

    def _run_check(self, trial: Trial, check: Check) -> CheckResult:
        result = self._results.run(trial.trees, check, trial.label, trial.probe, timeout=trial.timeout)
        if result.exit_code and probes.is_blamed(result):
            return self._results.run(trial.trees, check, trial.label, timeout=trial.timeout)
        if result.exit_code and trial.probe.alters_the_build:
            return self._confirmed(trial, check, result)
        return result

    def _confirmed(self, trial: Trial, check: Check, failure: CheckResult) -> CheckResult:
        """The same check with no statement watched. A test that fails only the first time may be flaky."""
        unwatched = replace(trial.probe, statements=())
        result = self._results.run(trial.trees, check, trial.label, unwatched, timeout=trial.timeout)
        a_test_failed = failure.suite and any(case.status == "failed" for case in failure.suite.cases)
        return replace(result, flaky=True) if a_test_failed and result.exit_code == 0 else result


def may_run_tests(check: Check) -> bool:
    """A linter fails on new tests without their code too, which proves nothing."""
    command = check.command
    return bool(re.search(r"test\b(?![/.])|\bjest\b|mocha", command)) or not re.search(_NO_TESTS, command)


def choosing(files: Mapping[str, bytes | None]) -> SuiteProbe:
    """A probe that runs only these test files. If one of them serves other tests, it runs all."""
    if not all(map(_holds_tests, files)):
        return SuiteProbe(is_trial=True)
    go_sources = (content or b"" for path, content in files.items() if path.endswith(".go"))
    go_tests = {name for source in go_sources for name in declared_tests(source.decode(errors="replace"))}
    return SuiteProbe(only=tuple(sorted(files)), only_go_tests=tuple(sorted(go_tests)), is_trial=True)


def _holds_tests(path: str) -> bool:
    if path.endswith((".js", ".mjs", ".cjs", ".ts")) and file_roles.is_program(path):
        # Mocha and node run every file of a test folder, whatever its name.
        return file_roles.role(path) == "test" and not file_roles.is_support(path)
    return file_roles.is_named_as_test(path) and file_roles.role(path) == "test"


def with_contents(checkout: Checkout, trees: Trees, contents: Iterable[tuple[str, bytes]]) -> Trees:
    entries = {}
    for path, content in contents:
        oid = checkout.gits[checkout.owner(path)]("hash-object", "-w", "--stdin", stdin=content).decode().strip()
        entries[path] = Entry("100644", oid)
    return checkout.overlay(trees, entries)
