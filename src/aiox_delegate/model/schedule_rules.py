"""The scheduler's rules: which task starts next, which may be merged, and when the merged tree is checked in full."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from aiox_delegate.model.graph import Needs, collide

Scopes = Mapping[str, Sequence[str]]  # The allowed paths of each task.

# How many checks of earlier tasks each merge pays for. This keeps the checks of a batch in proportion to its tasks.
CHECKS_PER_MERGE = 2


def is_unblocked(task: str, needs: Needs, integrated: Collection[str]) -> bool:
    """A task starts, and is merged, only while all that it depends on is integrated."""
    return all(needed in integrated for needed in needs[task])


def next_to_start(
    waiting: Iterable[str], *, needs: Needs, scopes: Scopes, integrated: Collection[str], under_way: Collection[str]
) -> str | None:
    """The first waiting task that is unblocked, and may write to no path that a task under way may write to."""
    for task in waiting:
        if not is_unblocked(task, needs, integrated):
            continue
        if not any(collide(scopes[task], scopes[other]) for other in under_way):
            return task
    return None


def is_full_check_due(distinct_checks: int, merges_since: int) -> bool:
    """Whether to run the checks of every merged task now, and not only those of the newest.

    Tasks that share their checks get a full check at every merge. Where each task brings its own, the full checks
    come at 2, 4, 8… tasks, so that all of them together cost about as much as the last two.
    """
    return distinct_checks <= CHECKS_PER_MERGE * merges_since


def first_to_fail(start: int, end: int, fails_with: Callable[[int], bool]) -> int:
    """Bisects the merges from `start` to just before `end`. The last of them is known to fail, so it is not tried."""
    return start + bisect_left(range(start, end - 1), True, key=fails_with)
