"""The scheduler's pure rules."""

from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.model import task_order

NEEDS = {"a": [], "b": ["a"], "c": [], "d": []}
SCOPES = {"a": ["src/a.py"], "b": ["src/b.py"], "c": ["src/**"], "d": ["docs/**"]}


def first(waiting, integrated=(), under_way=()):
    return task_order.next_to_start(waiting, needs=NEEDS, scopes=SCOPES, integrated=integrated, under_way=under_way)


def test_a_task_waits_for_its_dependencies_and_for_its_paths():
    assert first("bcd", under_way="a") == "d"
    assert first("bcd", integrated="a") == "b"
    assert first("bc", under_way="a") is None


def test_full_checks_cost_in_proportion_to_the_tasks():
    checks_run = last_full = 0
    for merged in range(1, 1001):
        if task_order.is_full_check_due(merged, merged - last_full):
            checks_run, last_full = checks_run + merged, merged
    assert checks_run <= 2000 and last_full >= 500


def test_a_shared_check_is_run_in_full_at_every_merge():
    assert task_order.is_full_check_due(2, 1)


@settings(derandomize=True)
@given(st.lists(st.integers(0, 300), min_size=3, max_size=3).map(sorted))
def test_bisection_finds_the_first_failing_merge(numbers):
    start, culprit, last = numbers
    tried = []

    def fails_with(index):
        tried.append(index)
        return index >= culprit

    assert task_order.first_to_fail(start, last + 1, fails_with) == culprit
    assert len(tried) <= 9 and all(start <= index < last for index in tried)
