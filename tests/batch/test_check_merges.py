"""Checking merges together, on made-up trees: a tree's id lists the tasks that it holds."""

from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.batch import integrator
from aiox_delegate.batch.batch_branch import Merged
from aiox_delegate.batch.integrator import Stack, TaskCommit
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult


def stacked(names):
    trees = (" ".join(names[: index + 1]) for index in range(len(names)))
    return [
        TaskCommit(name, (Check(name, ""),), Merged(name, "", tree, ""))
        for name, tree in zip(names, trees, strict=True)
    ]


def take_out(stack, tasks):
    stack.commits = stacked([each.task for each in stack.commits if each.task not in tasks])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 63), st.integers(0, 63)), max_size=4))
def test_the_later_of_each_clashing_pair_is_turned_back_at_little_cost(clashes):
    """A task's check fails without the task, and beside a task that clashes with it."""
    names = [str(number) for number in range(64)]
    ran = set()

    def failures(trees, checks):
        held = set(trees[""].split())
        ran.update((trees[""], check.command) for check in checks)
        broken = {str(victim) for victim, culprit in clashes if str(culprit) in held}
        failing = [check.command for check in checks if check.command in broken or check.command not in held]
        return [CheckResult(command=command, exit_code=1, log="") for command in failing]

    stack = Stack(stacked(names))
    integrator.take_out_failing(stack, trusted=0, owed_from=0, failures=failures, take_out=take_out)
    assert len(ran) <= 2 * 64 + 8 * len(clashes) ** 2

    expected = []
    for name in names:
        if not any({str(victim), str(culprit)} <= {*expected, name} for victim, culprit in clashes):
            expected.append(name)
    assert [each.task for each in stack.commits] == expected
    assert stack.turned_back.keys() == set(names) - set(expected)
