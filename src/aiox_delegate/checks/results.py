"""A result belongs to a tree, its checks and their environment, so no tree is checked twice in the same way."""

import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks import probe, variables
from aiox_delegate.checks.runner import CopyRunner, Trial
from aiox_delegate.checks.sealed_shell import CheckSite
from aiox_delegate.model import config
from aiox_delegate.model.change import IgnoredChanges, Trees
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import CheckResult, Tools
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.system import processes
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.tree import extras

_INCIDENTAL_VARIABLES = ("TERM", "SHELL", processes.TOKENS)
_SHARED_FOR_SECONDS, _MOST_SHARED = 24 * 3600, 20
_FRESH_FOR_SECONDS = 3600


class _Stored(Struct, frozen=True):
    results: tuple[CheckResult, ...]
    obtained_at: float
    ignored_stamp: str  # What had changed among the ignored files when the checks ran.
    had_launch_files: bool  # False for a baseline that failed with packages or data that the run had changed.


class Results:
    """Several threads and processes may ask at once. One runs the checks, and the others wait for its results.

    With `rerun`, only the results that this object has itself obtained are reused. Ignored files come from the run's
    own tree, or else from `extras_from`. Outside git `checkout` is None, and the trees are empty.
    """

    def __init__(
        self,
        record: Record,
        run: Run,
        job: Job,
        checkout: Checkout | None,
        *,
        rerun: bool = False,
        extras_from: Path | None = None,
    ) -> None:
        self._record, self._rerun = record, rerun or checkout is None
        self._site = site = CheckSite.of(record, run, job)
        self._shelf = record.store.record(run.batch) if run.batch else record.attempts()[0]
        self._common_shelf = Record(record.store, "../baselines")
        self._fresh: set[str] = set()
        source = extras_from or (run.root if run.root.is_dir() else run.checkout)
        baseline = record.baseline.get()
        self._baseline = baseline.trees if baseline else None
        self._since_launch = IgnoredChanges()
        self._has_own_packages = bool(checkout and baseline and source == record.stored().root)
        if checkout is None:
            self._extras = extras.whole_folder(source, record.store.runs)
        elif self._has_own_packages:
            self._since_launch = extras.changed_since_launch(record)
            self._extras = extras.of_run(record, checkout, self._since_launch)
        else:
            self._extras = extras.as_found(source, record.store.runs)
        self._runner = CopyRunner(site, checkout, baseline, source, self._extras)
        passed = variables.passed(os.environ, site.settings.env, network=bool(site.settings.network))
        folders = variables.installation_folders(passed, run.checkout, job.project)
        self.tools = Tools(folders, variables.installation_stamp(folders), self._since_launch.installed_stamp)
        environment = sorted(pair for pair in passed.items() if pair[0] not in _INCIDENTAL_VARIABLES)
        limits = config.grants_of(site.settings), site.settings.check_timeout
        self._circumstances = (self._extras.stamp, self.tools.outside_stamp, environment, limits)

    @property
    def side_by_side(self) -> bool:
        """Whether checks that run at once cannot disturb each other."""
        return self._runner.has_own_network and not self._site.settings.writable

    def run(self, trial: Trial, *, again: bool = False) -> tuple[CheckResult, ...]:
        """With `again`, no stored result will do. Raises `RepositoryError` if no copy of the tree can be made."""
        name = self._name(trial)
        with processes.patient_lock(self._shelf.folder / f"{name}.lock"):
            known = None if again else self._known(name, trial)
            results = known.results if known else self._obtain(name, trial)
        return tuple(
            replace(result, no_worse=check.no_worse) for check, result in zip(trial.checks, results, strict=True)
        )

    def is_old(self, trial: Trial) -> bool:
        """Whether its results come from another run or an earlier hour, and can be had again with the same packages."""
        name = self._name(trial)
        if name in self._fresh or self._since_launch.installed_stamp:
            return False
        stored = self._shelf.document(name, _Stored).get()
        return stored is None or time.time() - stored.obtained_at > _FRESH_FOR_SECONDS

    def had_launch_files(self, trial: Trial) -> bool:
        """A baseline that was checked with the executor's packages says nothing of how things stood before."""
        stored = self._shelf.document(self._name(trial), _Stored).get()
        return stored is None or stored.had_launch_files

    def warm(self, trees: Trees, copies: int) -> None:
        self._runner.warm(trees, copies)

    def called_off(self) -> AbstractContextManager[None]:
        """Within this block, the checks that other threads run are ended, and leave no result."""
        return processes.calling_off(self._site.token)

    def _name(self, trial: Trial) -> str:
        # The baseline is checked while the executor works, so its name cannot depend on what that installs.
        stamp = None if trial.trees == self._baseline else self._since_launch.stamp
        commands = [(check.command, check.folder) for check in trial.checks]
        return _document(sorted(trial.trees.items()), commands, trial.probe, self._circumstances, stamp)

    def _known(self, name: str, trial: Trial) -> _Stored | None:
        if self._rerun and name not in self._fresh:
            return None
        stored = self._shelf.document(name, _Stored).get()
        if stored is None:
            return self._shared(name) if trial.trees == self._baseline else None
        lacked_something = any(result.advice or result.missing_program for result in stored.results)
        may_have_it_now = stored.ignored_stamp != self._since_launch.stamp
        return None if may_have_it_now and (lacked_something or not stored.had_launch_files) else stored

    def _obtain(self, name: str, trial: Trial) -> tuple[CheckResult, ...]:
        runner = self._runner.without_grants() if trial.is_altered else self._runner
        results = runner.run(trial)
        if any(result.unconfinable for result in results):
            return results
        if trial.probe and trial.probe.decides:
            results = self._with_history(trial, without_probes_fault(runner, trial, results))
        is_baseline, passed = trial.trees == self._baseline, not any(result.exit_code for result in results)
        had_launch_files = passed or not is_baseline or self._had_launch_files()
        stored = _Stored(results, time.time(), self._since_launch.stamp, had_launch_files)
        self._shelf.document(name, _Stored).write(stored)
        self._fresh.add(name)
        if is_baseline and passed and not self._since_launch.stamp:
            self._share(name, stored)
        return results

    def _had_launch_files(self) -> bool:
        if self._since_launch.stamp:  # Altered data is given to the baseline as it was. Packages are not.
            return not self._since_launch.installed_stamp
        return not self._has_own_packages or extras.are_untouched(self._record, self._extras)

    def _with_history(self, trial: Trial, results: Sequence[CheckResult]) -> tuple[CheckResult, ...]:
        """A failure is noted, unless a missing program or setting explains it, so that a later pass is doubted."""
        where = sorted(trial.trees.items()), self._since_launch.stamp, self.tools.outside_stamp
        granted = config.grants_of(self._site.settings)  # A pass after a new grant is no sign of flakiness.
        noted = []
        for number, result in enumerate(results):
            commands = [(check.command, check.folder) for check in trial.checks[: number + 1]]
            note = self._shelf.document(_document(where, granted, commands, "failed"), tuple[str, ...])
            failed_before = note.get()
            if failed_before is not None:
                passing = {case.id for case in result.cases if case.status == "passed"}
                flaky_tests = tuple(test for test in failed_before if test in passing)
                result = replace(result, flaky=bool(flaky_tests) or not result.failed, flaky_tests=flaky_tests)
            if result.failed and not (result.advice or result.missing_program):
                note.write(tuple(dict.fromkeys((*(failed_before or ()), *result.failing_tests))))
            noted.append(result)
        return tuple(noted)

    def _shared(self, name: str) -> _Stored | None:
        """A baseline that passed lately in another run. A failure is never shared: the user may have mended it."""
        stored = self._common_shelf.document(name, _Stored).get()
        return stored if stored and time.time() - stored.obtained_at < _SHARED_FOR_SECONDS else None

    def _share(self, name: str, stored: _Stored) -> None:
        with self._shelf.store.lock("baselines"):
            self._common_shelf.folder.mkdir(0o700, exist_ok=True)
            self._common_shelf.document(name, _Stored).write(stored)
            newest_first = sorted(self._common_shelf.folder.glob("results/*.json"), key=os.path.getmtime, reverse=True)
            for path in newest_first[_MOST_SHARED:]:
                path.unlink()


def without_probes_fault(runner: CopyRunner, trial: Trial, results: Sequence[CheckResult]) -> tuple[CheckResult, ...]:
    """A failure that the probe may have caused is decided by a run with no probe at all."""

    def is_suspect(result: CheckResult) -> bool:
        if not result.failed or result.timed_out:
            return False
        return probe.is_blamed(result.tail) or (bool(result.cases) and not result.failing_tests)

    if not any(map(is_suspect, results)):
        return tuple(results)
    decided = []
    for result, bare in zip(results, runner.run(replace(trial, probe=None)), strict=True):
        is_cleared = not bare.exit_code and result.failed and not result.failing_tests
        if probe.is_blamed(result.tail) or is_cleared:
            result = replace(bare, suite=None if probe.is_blamed(result.tail) else result.suite)
        decided.append(result)
    return tuple(decided)


def tools_are_unchanged(record: Record, used: Tools) -> bool:
    if used.inside_stamp != extras.changed_since_launch(record).installed_stamp:
        return False
    return not used.folders or variables.installation_stamp(used.folders) == used.outside_stamp


def _document(*identity: object) -> str:
    return f"results/{hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]}"
