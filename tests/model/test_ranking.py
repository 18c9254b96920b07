"""The order of a best-of run's candidates."""

import pytest
from msgspec.structs import replace

from aiox_delegate.model import ranking
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.ranking import Standing

GOOD = Standing(run="good", provider="codex", failures=0, proven=1, rivals_tests=4, rivals_tests_passed=3, lines=50)
PERFECT = replace(GOOD, run="other", proven=9, rivals_tests_passed=4, lines=1)


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (replace(PERFECT, failures=1), "0 failures"),
        (replace(PERFECT, doubts=1), "0 doubts"),
        (replace(PERFECT, proven=0), "proves 1"),
        (replace(PERFECT, proven=1, rivals_tests=10, rivals_tests_passed=5), "passes 75%"),
        (replace(GOOD, run="other", lines=51), "50 lines"),
    ],
)
def test_each_measure_outweighs_all_later_ones(other, why):
    assert ranking.ranked([other, GOOD]) == [GOOD, other]
    assert why in ranking.why_it_won(GOOD, other)


def test_a_flawed_change_beats_none():
    idle, flawed = ranking.standing("idle", "codex", None), replace(GOOD, failures=3)
    assert ranking.ranked([idle, flawed])[0] == flawed


def test_choices():
    assert ranking.choices(3, "codex") == ["codex"] * 3
    assert ranking.choices(" codex, claude:opus ,", None) == ["codex", "claude:opus"]


@pytest.mark.parametrize("given", [0, "1", "-2", "2.5", "codex", "", "17", "9" * 5000])
def test_what_is_no_contest_is_refused(given):
    with pytest.raises(InputError):
        ranking.choices(given, None)
