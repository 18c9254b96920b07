"""Running checks on merged trees, through the cache of results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from aiox_delegate.calls import worktree_setup
from aiox_delegate.changes import scratch_copy
from aiox_delegate.evidence import deciding_run, gather
from aiox_delegate.evidence.check_in_copy import Trial
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.evidence.shown import Shown
from aiox_delegate.evidence.trials import Bench
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Trees
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


class MergedChecks:
    """The checks see the installed dependencies of one run's tree. `start` is the tree before any of the work."""

    def __init__(self, record: Record, run: Run, job: Job, checkout: Checkout, start: Trees) -> None:
        self._record, self._run, self._job, self._checkout, self._start = record, run, job, checkout, start
        self._results = Results(record, run, job, checkout)

    def failures(self, trees: Trees, checks: Sequence[Check]) -> list[CheckResult]:
        required = tuple(gather.distinct(check for check in checks if check.required))
        if not required:
            return []
        with self._results_for(trees) as results, Bench(results) as bench:
            # The baseline is asked only for a check that may fail as it did there.
            baseline = deciding_run.at_baseline(self._start, required)
            before = bench.show(baseline) if any(check.no_worse for check in required) else Shown.by([])
            after = deciding_run.settled(bench, Trial(label="merged", trees=trees, checks=required), before)
            found = deciding_run.compared(results, after, baseline, before)
        return [result for result in found if result.unconfinable or result.fails_the_change]

    @contextmanager
    def _results_for(self, trees: Trees) -> Iterator[Results]:
        """Another task may have added a dependency, so the project's setup has to run on the merged tree."""
        record, run, job = self._record, self._run, self._job
        if not job.config.worktree.setup:
            yield self._results
            return
        with scratch_copy.scratch(record.store, self._checkout, trees, run.root) as copy:
            there = replace(run, root=copy.root)
            worktree_setup.set_up(record, there, job, Git.discover(copy.root), is_users_code=False)
            yield Results(record, run, job, self._checkout, furnished_from=copy.root)
