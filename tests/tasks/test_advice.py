import pytest

from aiox_delegate.tasks.formats import read
from aiox_delegate.tasks.quality import anti_patterns

GOOD = {
    "goal": "Let a user save the order list as CSV.",
    "allowed": "src/export/**",
    "requirements": "One row an order, with its id, date and total. Quote any field that holds a comma.",
    "done": "An empty list gives only the header row",
}
TASK = "# TASK\n## Goal\n{goal}\n### Allowed\n- {allowed}\n## Requirements\n{requirements}\n## DoD\n- {done}\n"


def advised(**parts):
    return anti_patterns(read(TASK.format(**GOOD | parts).encode(), "t.md")[0])


def test_a_good_task_gets_none():
    assert advised() == advised(done="`make test` works correctly") == ()


@pytest.mark.parametrize(
    ("parts", "start"),
    [
        ({"allowed": "src/"}, "vague scope"),
        ({"allowed": "**/*"}, "vague scope"),
        ({"allowed": "Whatever it takes"}, "no scope"),
        ({"done": "The code is clean"}, "AC1 cannot be verified"),
        ({"done": "O export funciona corretamente"}, "AC1 cannot be verified"),
        ({"requirements": "Add an export."}, "missing context"),
        ({"goal": "Build the shop with search, basket, payment, refunds, and reports."}, "overloaded goal"),
    ],
)
def test_each_anti_pattern(parts, start):
    (warning,) = advised(**parts)
    assert warning.startswith(start)
