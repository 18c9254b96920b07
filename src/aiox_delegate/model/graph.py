"""The order of a batch: waves, priorities and file locks."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.scope import literal_start, may_overlap

Needs = Mapping[str, Sequence[str]]


def waves(needs: Needs) -> list[list[str]]:
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(
            f"the tasks wait on each other: {' -> '.join(error.args[1])}", "drop one of these dependencies"
        ) from error
    found = []
    while ready := sorter.get_ready():
        found.append(list(ready))
        sorter.done(*ready)
    return found


def longest_chain_first(needs: Needs) -> list[str]:
    """By how many tasks, one after another, still wait on each; equals keep their order."""
    chain = dict.fromkeys(needs, 0)
    for task in (task for wave in reversed(waves(needs)) for task in wave):
        for needed in needs[task]:
            chain[needed] = max(chain[needed], chain[task] + 1)
    return sorted(needs, key=lambda task: -chain[task])


def stopped_by(needs: Needs, blocked: set[str]) -> set[str]:
    """The tasks that depend, however remotely, on a blocked one."""
    stopped: set[str] = set()
    for task in (task for wave in waves(needs) for task in wave):
        if any(needed in blocked or needed in stopped for needed in needs[task]):
            stopped.add(task)
    return stopped


def collide(first: Sequence[str], second: Sequence[str]) -> bool:
    return any(may_overlap(one, other) for one in first for other in second)


def locks(scopes: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Each pattern that more than one task may write to, with those tasks."""
    holders: dict[str, list[str]] = {}
    for task, patterns in scopes.items():
        for pattern in patterns:
            holders.setdefault(pattern, []).append(task)
    # Two patterns can only meet if one's literal start begins the other's, which puts them side by side.
    ordered = sorted((literal_start(pattern).rstrip("/"), pattern) for pattern in holders)
    shared = {}
    for index, (start, pattern) in enumerate(ordered):
        tasks = dict.fromkeys(holders[pattern])
        for later in range(index + 1, len(ordered)):
            if not ordered[later][0].startswith(start):
                break
            if may_overlap(pattern, ordered[later][1]):
                tasks |= dict.fromkeys(holders[ordered[later][1]])
        if len(tasks) > 1:
            shared[pattern] = list(tasks)
    return shared
