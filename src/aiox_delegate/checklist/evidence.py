"""All that a checklist item may go by."""

from collections.abc import Iterator, Sequence
from typing import IO

from msgspec import Struct

from aiox_delegate.model.change import Attribution, Baseline, Delta, Snapshot, Trees
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Trials
from aiox_delegate.model.run import Run
from aiox_delegate.system.checkout import Checkout

NO_GIT = "there is no git baseline to compare with"


class Observation(Struct, frozen=True, kw_only=True):
    """The checkout at launch, when the executor ended, and now."""

    checkout: Checkout
    baseline: Baseline
    end: Snapshot
    now: Snapshot
    attribution: Attribution
    trees: Trees  # What is under review: now, less all that is set aside.

    def versions(self, deltas: Sequence[Delta]) -> Iterator[tuple[str, bytes | None, bytes | None]]:
        sides = (
            (delta.path, side if side and side.is_file else None) for delta in deltas for side in (delta.old, delta.new)
        )
        contents = self.checkout.blobs(sides)
        for delta in deltas:
            yield delta.path, next(contents), next(contents)
        next(contents, None)

    def standing_commits(self) -> dict[str, tuple[str, ...]]:
        """The executor's commits that are still in the branch's history."""
        return {commit: paths for commit, paths in self.end.commits.items() if commit in self.now.commits}


class Evidence(Struct, frozen=True, kw_only=True):
    run: Run
    job: Job
    seen: Observation | None  # None outside git.
    patch: IO[bytes]
    private_values: tuple[str, ...]  # Secrets that stand in protected files.
    trials: Trials = Trials()
    held_back: str | None = None  # Why nothing was run.
