"""Running checks on the trees that evidence needs, side by side where that is safe."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.checks.reports import declared_go_tests
from aiox_delegate.checks.results import Results
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.change import Entry, Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.verdict.syntax import file_roles

_MOST_THREADS = 3
EVERY_TEST = SuiteProbe(is_trial=True, spares_tools=True)


class TrialRunner:
    """Work that is begun early runs side by side, and leaves its results in the cache for when they are asked for."""

    def __init__(self, results: Results) -> None:
        self.results = results
        spare_cores = min((os.cpu_count() or 1) - 1, _MOST_THREADS) if results.side_by_side else 0
        self._lead_thread = ThreadPoolExecutor(1) if spare_cores else None
        self._side_threads = ThreadPoolExecutor(spare_cores) if spare_cores else None

    def __enter__(self) -> "TrialRunner":
        return self

    def __exit__(self, *_: object) -> None:
        """Nobody waits for what still runs, as after a failed check or an interrupt."""
        with self.results.called_off():
            for threads in filter(None, (self._side_threads, self._lead_thread)):
                threads.shutdown(cancel_futures=True)

    def lead(self, trial: Trial) -> None:
        """Begins the longest trial, which does not queue behind the others."""
        if self._lead_thread:
            self._lead_thread.submit(self.run, trial)

    def begin(self, work: Callable[[], object]) -> None:
        if self._side_threads:
            self._side_threads.submit(work)

    def run(self, trial: Trial, *, again: bool = False) -> TrialResults:
        return TrialResults.by(self.results.run(trial, again=again))

    def run_confined(self, trial: Trial) -> TrialResults:
        """Raises `RepositoryError` if the trial could not be run, which must not be taken for a failing test."""
        outcome = self.run(trial)
        for result in outcome.results:
            if result.unconfinable:
                raise RepositoryError(result.tail, "run `aiox-delegate doctor` to see what the sandbox needs")
        return outcome


def for_the_tests(checks: Sequence[Check], before: TrialResults) -> tuple[Check, ...]:
    """The checks that may run tests, and the builds before them.

    A linter fails on new tests without their code too, which proves nothing.
    """
    needed: list[Check] = []
    builds: list[Check] = []
    for check in checks:
        earlier = before.result_of(check)
        if earlier is None or earlier.may_run_tests:
            needed += [*builds, check]
            builds = []
        elif earlier.purpose == "build":
            builds.append(check)
    return tuple(needed)


def choosing(files: Mapping[str, bytes | None]) -> SuiteProbe:
    """A probe that runs only these test files. If one of them serves other tests, it runs all."""
    if not all(map(_holds_tests, files)):
        return EVERY_TEST
    go_sources = (content or b"" for path, content in files.items() if path.endswith(".go"))
    go_tests = {name for source in go_sources for name in declared_go_tests(source.decode(errors="replace"))}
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
