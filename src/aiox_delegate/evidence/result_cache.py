"""A check's result belongs to a tree, so no tree is checked twice with the same command and environment."""

import hashlib
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.calls import check_in_copy
from aiox_delegate.calls.check_in_copy import CopyRunner, Order, Probe
from aiox_delegate.calls.seal import variables
from aiox_delegate.changes import furnishings, launch_furnishings
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model import grants
from aiox_delegate.model.change import Baseline, IgnoredChanges, Trees
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.process import patient_lock, supervise_process
from aiox_delegate.store.records import Record

__all__ = ["Probe", "Results"]

_BUILDS = re.compile(r"(?<![\w/.-])(?:build|compile|generate|codegen|cmake|configure|assemble)(?![\w/.-])|^make$")
_INCIDENTAL_VARIABLES = ("TERM", "SHELL", supervise_process.TOKENS)
_SHARED_FOR_SECONDS, _MOST_SHARED = 24 * 3600, 20


class Shelved(Struct, frozen=True):
    result: CheckResult
    installed: str  # What had changed among the ignored files when the check ran.


class Results:
    """Several threads and processes may ask at once. One runs the check, and the others wait for its result.

    With `rerun`, only the results that this object has itself obtained are reused. Ignored files come from the run's
    own tree, or else from `furnished_from`. Outside git `checkout` is None, and the trees are empty.
    """

    def __init__(
        self,
        record: Record,
        run: Run,
        job: Job,
        checkout: Checkout | None,
        *,
        rerun: bool = False,
        furnished_from: Path | None = None,
    ) -> None:
        self._job, self._rerun, self._token = job, rerun or checkout is None, run.token
        self._shelf = record.store.record(run.batch) if run.batch else record.attempts()[0]
        self._common_shelf = Record(record.store, "../baselines")
        self._fresh: set[str] = set()
        self._makers: set[tuple[str, str]] = set()  # The checks that were seen to leave files behind.
        self._lock = threading.Lock()
        source, baseline = furnished_from or run.root, record.get("baseline", Baseline)
        self._baseline = baseline.trees if baseline else None
        self.since_launch = IgnoredChanges()
        if checkout is None:
            chosen = furnishings.whole_folder(source, record.store.runs)
        elif baseline and source == record.stored().root:
            self.since_launch = launch_furnishings.changed_since_launch(record)
            chosen = launch_furnishings.of_run(record, checkout, self.since_launch)
        else:
            chosen = launch_furnishings.as_found(source, record.store.runs)
        self._runner = CopyRunner(record, run, job, checkout, source, chosen)
        self._circumstances = (chosen.stamp, _environment(job), job.config.review, check_in_copy.has_network(job))

    @property
    def side_by_side(self) -> bool:
        """Whether checks that run at once cannot disturb each other."""
        return self._runner.has_own_network and not self._job.config.review.writable

    def run(
        self, trees: Trees, check: Check, label: str, probe: Probe | None = None, timeout: float | None = None
    ) -> CheckResult:
        """`label` starts the name of the log. Raises `RepositoryError` if no copy of the tree can be made."""
        subject = (sorted(trees.items()), check.command, check.folder, probe and probe.key)
        order = Order(check=check, label=label, probe=probe, timeout=timeout, after=self._needed_by(check))
        result = self._once(subject, trees, lambda: self._runner.run(trees, order))
        if result.created:
            with self._lock:
                self._makers.add((check.command, check.folder))
        return result

    def run_with_network(self, trees: Trees, check: Check) -> CheckResult:
        """Only for a tree that holds no executor's code."""
        subject = (sorted(trees.items()), check.command, check.folder, "with the network")
        order = Order(check=check, label="with-network", after=self._needed_by(check))
        return self._once(subject, trees, lambda: self._runner.run_with_network(trees, order))

    def warm(self, trees: Trees, copies: int) -> None:
        self._runner.warm(trees, copies)

    def called_off(self) -> AbstractContextManager[None]:
        """Within this block, the checks that other threads run are ended, and leave no result."""
        return supervise_process.calling_off(self._token)

    def _needed_by(self, check: Check) -> list[Check]:
        """Checks run in their order, so a later one may use what an earlier one built."""
        declared = list({(each.command, each.folder): each for each in self._job.checks}.items())
        names = [name for name, _ in declared]
        own = (check.command, check.folder)
        if own not in names:
            return [each for _, each in declared if _BUILDS.search(each.command) and "test" not in each.command]
        with self._lock:
            earlier = declared[: names.index(own)]
            return [each for name, each in earlier if name in self._makers or _BUILDS.search(each.command)]

    def _once(self, subject: object, trees: Trees, obtain: Callable[[], CheckResult]) -> CheckResult:
        is_baseline = trees == self._baseline
        # The baseline is checked while the executor works, so its name cannot depend on what that installs.
        name = _document(subject, self._circumstances, None if is_baseline else self.since_launch.stamp)
        with patient_lock.held(self._shelf.folder / f"{name}.lock"):
            if known := self._known(name, is_baseline):
                return known
            result = obtain()
            if result.unconfinable:
                return result
            granted = grants.of(self._job.config.review)  # A pass after a new grant is no sign of flakiness.
            result = self._with_history(result, _document(subject, self.since_launch.stamp, granted, "failed"))
            self._shelf.write(name, Shelved(result, self.since_launch.stamp))
            self._fresh.add(name)
            if is_baseline and result.exit_code == 0 and not self.since_launch.stamp:
                self._share(name, result)
        return result

    def _known(self, name: str, is_baseline: bool) -> CheckResult | None:
        if self._rerun and name not in self._fresh:
            return None
        shelved = self._shelf.get(name, Shelved)
        if shelved and (shelved.result.exit_code == 0 or shelved.installed == self.since_launch.stamp):
            return shelved.result
        return self._shared(name) if is_baseline else None

    def _with_history(self, result: CheckResult, failure_note: str) -> CheckResult:
        """A failure is noted, unless a missing program or setting explains it, so that a later pass is doubted."""
        if result.exit_code == 0:
            return replace(result, flaky=self._shelf.has(failure_note))
        if not (result.advice or result.missing_program):
            self._shelf.write(failure_note, result.log)
        return result

    def _shared(self, name: str) -> CheckResult | None:
        """A baseline that passed lately in another run. A failure is never shared: the user may have mended it."""
        try:
            age = time.time() - (self._common_shelf.folder / f"{name}.json").stat().st_mtime
        except OSError:
            return None
        return self._common_shelf.get(name, CheckResult) if age < _SHARED_FOR_SECONDS else None

    def _share(self, name: str, result: CheckResult) -> None:
        with self._shelf.store.lock("baselines"):
            self._common_shelf.folder.mkdir(0o700, exist_ok=True)
            self._common_shelf.write(name, result)
            newest_first = sorted(self._common_shelf.folder.glob("results/*.json"), key=os.path.getmtime, reverse=True)
            for path in newest_first[_MOST_SHARED:]:
                path.unlink()


def _environment(job: Job) -> list[tuple[str, str]]:
    passed = variables.passed(os.environ, job.config.review.env, network=check_in_copy.has_network(job))
    return sorted(pair for pair in passed.items() if pair[0] not in _INCIDENTAL_VARIABLES)


def _document(*identity: object) -> str:
    return f"results/{hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]}"
