from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.model import task_order

edges = st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)))
graphs = edges.map(lambda pairs: {str(n): [str(a) for a, b in pairs if a < b == n] for n in range(10)})
patterns = st.lists(st.sampled_from(["a", "ab", "*", "**", "a*", "*.py", "b.py"]), min_size=1, max_size=3).map("/".join)


@given(graphs)
def test_waves_and_priorities_put_a_task_after_what_it_needs(needs):
    wave = {name: number for number, names in enumerate(task_order.waves(needs)) for name in names}
    order = task_order.longest_chain_first(needs)
    for name, needed in needs.items():
        assert wave[name] == max((wave[other] + 1 for other in needed), default=0)
        assert all(order.index(other) < order.index(name) for other in needed)


@given(graphs, st.integers(0, 9).map(str))
def test_a_blocked_task_stops_exactly_its_dependents(needs, blocked):
    def reaches(name):
        return any(other == blocked or reaches(other) for other in needs[name])

    assert task_order.stopped_by(needs, {blocked}) == set(filter(reaches, needs))


@given(st.lists(patterns, min_size=1, max_size=3), st.lists(patterns, min_size=1, max_size=3))
def test_a_dry_run_shows_a_lock_exactly_where_tasks_take_turns(first, second):
    assert bool(task_order.locks({"one": first, "other": second})) == task_order.collide(first, second)
