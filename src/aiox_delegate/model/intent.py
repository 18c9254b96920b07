"""A decision that is under way."""

from msgspec import Struct

from aiox_delegate.model.change import Baseline, Delta, Entry, Snapshot, Trees
from aiox_delegate.model.run import Decision


class Intent(Struct, frozen=True, kw_only=True):
    """Written before anything changes, so that the same command can finish the job."""

    decision: Decision
    at: str = ""
    deltas: tuple[Delta, ...] = ()  # The changes to make in the user's tree.
    trees: Trees = {}  # Where their new entries can be found.
    committed: dict[str, Entry | None] = {}  # What a commit of the change holds.
    may_commit: bool = False  # Whether it was checked that a commit takes none of the user's work.
    head: str | None = None  # Where the branch stood when that was checked.
    branches: tuple[str | None, ...] = ()  # Where the decision may be finished. The last is where it began.
    message: str | None = None  # The caller's own message for the commit.
    now: Snapshot | None = None
    start: Baseline | None = None  # What a reject goes back to: the baseline, with all that was pulled since.
    unstaged: tuple[str, ...] = ()  # Paths whose rows in the index go back to those of the launch.
    index: dict[str, Entry | None] = {}  # What some of those get instead, since HEAD has moved on.
    exact: tuple[str, ...] = ()  # Paths that go back to just what the baseline had.
    ignored_sources: tuple[str, ...] = ()  # New files of the change that git ignores, and that a reject removes.
    notes: tuple[str, ...] = ()
