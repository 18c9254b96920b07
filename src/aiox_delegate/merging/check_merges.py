"""Checking several merges together, and finding by bisection the one that makes a check fail."""

from collections.abc import Callable, Sequence

from aiox_delegate.merging import merge_and_check
from aiox_delegate.merging.task_commits import Stack, TaskCommit
from aiox_delegate.model import schedule_rules
from aiox_delegate.model.change import Trees
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult

Failures = Callable[[Trees, Sequence[Check]], list[CheckResult]]
TakeOut = Callable[[Stack, Sequence[str]], None]


def checks_of(commits: Sequence[TaskCommit]) -> list[Check]:
    distinct = {(check.command, check.folder): check for each in commits for check in each.checks}
    return list(distinct.values())


def weed(stack: Stack, *, trusted: int, owed_from: int, failures: Failures, take_out: TakeOut) -> None:
    """Takes commits out of the stack until its top passes the checks of the commits from `owed_from` on.

    The first `trusted` commits are known to pass together, so the blame falls on a later one.
    """
    suspects: list[CheckResult] = []
    while len(stack.commits) > trusted:
        owed = checks_of(stack.commits[owed_from:])
        top = _trees(stack.commits[-1])
        # The checks that failed a moment ago go first, because a second culprit then costs no full round.
        suspects = failures(top, _needed_for(suspects, stack.commits[owed_from:])) or failures(top, owed)
        if not suspects:
            return
        culprit, shown = _blame(stack.commits, trusted, owed_from, suspects, failures)
        stack.turned_back[culprit.merged.run] = tuple(map(merge_and_check.finding, shown))
        take_out(stack, [culprit.task])


def _blame(
    commits: Sequence[TaskCommit], trusted: int, owed_from: int, suspects: list[CheckResult], failures: Failures
) -> tuple[TaskCommit, list[CheckResult]]:
    """The first commit with which one of the failing checks fails, and how it fails there."""
    found = {len(commits) - 1: suspects}

    def fails_with(index: int) -> bool:
        due = _needed_for(suspects, commits[owed_from : index + 1])  # A later task's check may need its code.
        found[index] = failures(_trees(commits[index]), due)
        return bool(found[index])

    first = schedule_rules.first_to_fail(trusted, len(commits), fails_with)
    return commits[first], found[first]


def _needed_for(results: Sequence[CheckResult], commits: Sequence[TaskCommit]) -> list[Check]:
    """The checks that gave these results, each after those that its own task runs first, whose output it may need."""
    wanted = {(result.command, result.folder) for result in results}
    needed: list[Check] = []
    for commit in commits:
        for number, check in enumerate(commit.checks, 1):
            if (check.command, check.folder) in wanted:
                wanted.remove((check.command, check.folder))
                needed += commit.checks[:number]
    return list(dict.fromkeys(needed))


def _trees(commit: TaskCommit) -> Trees:
    return {"": commit.merged.tree}
