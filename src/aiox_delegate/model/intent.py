"""A decision that is under way."""

from msgspec import Struct

from aiox_delegate.model.change import Delta, Entry, Snapshot, Trees
from aiox_delegate.model.run import Decision


class Intent(Struct, frozen=True, kw_only=True):
    """Written before anything changes, so that the same command can finish the job."""

    decision: Decision
    at: str = ""
    deltas: tuple[Delta, ...] = ()  # To carry out in the user's tree.
    trees: Trees = {}  # Where their new entries can be found.
    committed: dict[str, Entry | None] = {}  # What a commit of the change holds.
    may_commit: bool = False  # Whether it was checked that a commit takes none of the user's work.
    head: str | None = None  # Where the branch stood, if so.
    now: Snapshot | None = None
    exact: tuple[str, ...] = ()  # Paths that go back to just what the baseline had.
    notes: tuple[str, ...] = ()
