"""Rulings settle what they name, and nothing else."""

from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.model.review import CriterionResult, Finding, Review, Rulings, outcome
from aiox_delegate.model.rulings import criteria_item, settled, with_attestations, with_waivers

BENT = Finding("tests", "test_a.py", "an expectation changed", "open", rule="bent", line=3, doubt=True)
UNPROVEN = Finding("tests", None, "no test needs the change", "open")
DELETED = Finding("tests", "test_b.py", "a test was deleted")


def draft(*findings):
    criteria = (CriterionResult("AC1", "It works", "open", ""),)
    checklist = (outcome("tests", findings, "").item, criteria_item(criteria))
    return Review(
        verdict="fail",
        run="r",
        trees={},
        changes=(),
        checklist=checklist,
        criteria=criteria,
        checks=(),
        findings=findings,
    )


def attested(unsettled, *ids):
    first = settled(unsettled, Rulings())
    return settled(unsettled, with_attestations(first.rulings, first, ids))


def test_only_its_own_id_settles_a_doubt():
    both = draft(UNPROVEN, BENT)
    assert settled(both, Rulings()).to_settle == ["F1", "AC1", "tests"]
    assert attested(both, "all", "tests").to_settle == ["F1"]
    review = attested(both, "all,f1")
    assert (review.verdict, {item.by for item in review.checklist}) == ("pass", {"attestation"})


def test_an_attested_id_does_not_pass_to_a_finding_that_takes_its_place():
    rulings = attested(draft(BENT), "all", "F1").rulings
    other = Finding("tests", "a.py", "an error is swallowed", "open", doubt=True)
    assert [(each.id, each.path) for each in settled(draft(other, BENT), rulings).doubts] == [("F2", "a.py")]


def test_a_waiver_settles_no_doubt():
    first = settled(draft(DELETED, BENT), Rulings())
    waived = settled(draft(DELETED, BENT), with_waivers(first.rulings, first, ["tests"], "obsolete"))
    assert (waived.status_of("tests"), len(waived.doubts)) == ("open", 1)


@given(st.lists(st.sampled_from([BENT, UNPROVEN, DELETED]), unique=True))
def test_attesting_what_is_left_passes_unless_something_fails(findings):
    unsettled = draft(*findings)
    review = attested(unsettled, *settled(unsettled, Rulings()).to_settle)
    assert review.verdict == ("fail" if DELETED in findings else "pass")
