"""A check's result belongs to a tree, so no tree is checked twice with the same command and environment."""

import hashlib
import tempfile
from pathlib import Path
from typing import Protocol

from aiox_delegate.calls import run_check
from aiox_delegate.changes import scratch_copy
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Trees
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


class Probe(Protocol):
    """Learns more from a check than its exit code, such as each test's result."""

    @property
    def key(self) -> str:
        """Tells this probe's results from those of another."""

    def prepare(self, folder: Path, root: Path, environment: dict[str, str]) -> dict[str, str]:
        """Gives the variables to add. The check may write to `folder`, and finds its tree at `root`."""

    def read(self, folder: Path, copy: Path, root: Path, result: CheckResult) -> CheckResult:
        """Adds to the result what the check left in `folder`, or in `copy`, which the check saw as `root`."""


class Results:
    """With `rerun`, only the results that this object has itself obtained are reused."""

    def __init__(self, record: Record, run: Run, job: Job, checkout: Checkout, *, rerun: bool = False) -> None:
        self._record, self._run, self._job, self._checkout = record, run, job, checkout
        self._rerun = rerun
        self._fresh: set[str] = set()
        self._shelf = record.store.record(run.batch) if run.batch else record.attempts()[0]

    def run(self, trees: Trees, check: Check, label: str, probe: Probe | None = None) -> CheckResult:
        """`label` starts the name of the log. Raises `RepositoryError` if no copy of the tree can be made."""
        identity = (sorted(trees.items()), check.command, check.folder, self._job.config.review, probe and probe.key)
        name = f"results/{hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]}"
        may_reuse = not self._rerun or name in self._fresh
        if may_reuse and self._shelf.has(name):
            return self._shelf.read(name, CheckResult)
        result = self._obtain(trees, check, label, probe)
        if not result.unconfinable:
            self._shelf.write(name, result)
            self._fresh.add(name)
        return result

    def _obtain(self, trees: Trees, check: Check, label: str, probe: Probe | None) -> CheckResult:
        with (
            scratch_copy.scratch(self._record.store, self._checkout, trees, self._run.root) as copy,
            tempfile.TemporaryDirectory(prefix="aiox-") as name,
        ):
            folder = Path(name)

            def extra(environment: dict[str, str]) -> dict[str, str]:
                return probe.prepare(folder, copy.root, environment) if probe else {}

            result = run_check.run(self._record, self._run, self._job, check, copy.root, label, extra=extra)
            return probe.read(folder, copy.root, copy.root, result) if probe else result
