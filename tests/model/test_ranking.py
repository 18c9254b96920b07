"""The order of a best-of run's candidates."""

import pytest
from msgspec.structs import replace

from aiox_delegate.batch import candidates
from aiox_delegate.batch.candidates import Standing
from aiox_delegate.model.errors import InputError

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
    assert candidates.ranked([other, GOOD]) == [GOOD, other]
    assert why in candidates.why_it_won(GOOD, other)


def test_a_flawed_change_beats_none():
    idle, flawed = candidates.standing_of("idle", "codex", None), replace(GOOD, failures=3)
    assert candidates.ranked([idle, flawed])[0] == flawed


def test_choices():
    assert candidates.candidate_choices(3, "codex") == ["codex"] * 3
    assert candidates.candidate_choices(" codex, claude:opus ,", None) == ["codex", "claude:opus"]


@pytest.mark.parametrize("given", [0, "1", "-2", "2.5", "codex", "", "17", "9" * 5000])
def test_what_is_no_contest_is_refused(given):
    with pytest.raises(InputError):
        candidates.candidate_choices(given, None)
