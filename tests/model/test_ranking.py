"""The order of a best-of run's candidates."""

import pytest
from msgspec.structs import replace

from aiox_delegate.batch import candidates
from aiox_delegate.batch.candidates import Standing
from aiox_delegate.model.errors import InputError

GOOD = Standing(run="good", provider="codex", failures=0, rivals_failed=1, is_tested=True, doubts=1, proven=1, lines=50)
PERFECT = replace(GOOD, run="other", rivals_failed=0, doubts=0, proven=9, lines=1)


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (replace(PERFECT, failures=1), "0 failures"),
        (replace(PERFECT, rivals_failed=2), "the tests of 1 rival"),
        (replace(PERFECT, rivals_failed=1, is_tested=False), "no test of the next"),
        (replace(PERFECT, rivals_failed=1, doubts=2), "1 doubt"),
        (replace(PERFECT, rivals_failed=1, doubts=1, proven=0), "proves 1"),
        (replace(GOOD, run="other", lines=51), "50 lines"),
    ],
)
def test_each_measure_outweighs_all_later_ones(other, why):
    assert candidates.ranked([other, GOOD]) == [GOOD, other]
    assert why in candidates.why_it_won(GOOD, other)


def test_a_flawed_change_beats_none():
    idle, flawed = replace(PERFECT, failures=1, did_nothing=True), replace(GOOD, failures=3)
    assert candidates.ranked([idle, flawed])[0] == flawed


def test_choices():
    assert candidates.candidate_choices(3, "codex") == ["codex"] * 3
    assert candidates.candidate_choices(" codex, claude:opus ,", None) == ["codex", "claude:opus"]


@pytest.mark.parametrize("given", [0, "1", "-2", "2.5", "codex", "", "17", "9" * 5000])
def test_what_is_no_contest_is_refused(given):
    with pytest.raises(InputError):
        candidates.candidate_choices(given, None)
