"""Running checks on merged trees, through the cache of results."""

from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate.calls import worktree_setup
from aiox_delegate.changes import scratch_copy
from aiox_delegate.evidence import gather
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Trees
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


class MergedChecks:
    """The checks see the installed dependencies of one run's tree."""

    def __init__(self, record: Record, run: Run, job: Job, checkout: Checkout) -> None:
        self._record, self._run, self._job, self._checkout = record, run, job, checkout
        self._results = Results(record, run, job, checkout)

    def failures(self, trees: Trees, checks: Sequence[Check]) -> list[CheckResult]:
        required = gather.distinct(check for check in checks if check.required)
        if required and self._job.config.worktree.setup:
            results = self._after_setup(trees, required)
        else:
            results = [self._results.run(trees, check, "merged") for check in required]
        return [result for result in results if result.exit_code]

    def _after_setup(self, trees: Trees, checks: Sequence[Check]) -> list[CheckResult]:
        """Another task may have added a dependency, so the project's setup has to run on the merged tree."""
        record, run, job = self._record, self._run, self._job
        with scratch_copy.scratch(record.store, self._checkout, trees, run.root) as copy:
            there = replace(run, root=copy.root)
            worktree_setup.set_up(record, there, job, Git.discover(copy.root), is_users_code=False)
            results = Results(record, run, job, self._checkout, furnished_from=copy.root)
            return [results.run(trees, check, "merged") for check in checks]
