import pytest

from aiox_delegate.verdict.executor_report import MOST_CHARACTERS, admissions, bounded
from support.project import EDIT, TASK


@pytest.mark.parametrize(
    ("report", "admitted"),
    [
        ("Done. All tests pass.", []),
        ("Not done: none\r\nRisks: None.\r\n", []),
        ("## Risks\n\n- None\n\n## Commands\n- make test", []),
        ("Work: added the flag.\nThe parser no longer fails on tabs.", []),
        ("a.py: AC1\nNot done: AC2.", ["Not done: AC2."]),
        ("- **Risks:** callers must pass a name", ["Risks: callers must pass a name"]),
        ("### Known limitations\n1. UTC only\n\n**Commands**\n- make", ["Known limitations: UTC only"]),
        ("I renamed it. Subclasses will now break. Tests pass.", ["Subclasses will now break."]),
        (
            "I couldn't run the tests, since the network is off.",
            ["I couldn't run the tests, since the network is off."],
        ),
        ("I skipped the slow test.", ["I skipped the slow test."]),
    ],
)
def test_what_a_report_admits(report, admitted):
    assert list(admissions(report)) == admitted


def test_a_long_report_keeps_its_end():
    report = "word " * MOST_CHARACTERS + "\nRisks: it is slow"
    assert len(bounded(report)) < MOST_CHARACTERS + 10 and admissions(report) == ("Risks: it is slow",)


def test_every_form_of_the_review_shows_an_admission_and_leads_to_the_diff(project):
    project.script(EDIT, say="It is priced.\n" * 300 + "Subclasses will now break.")
    run = project.delegate("codex", *TASK, "--foreground")["RUN_DIR"]
    short = project.call("aiox-review", run)
    assert short["EXECUTOR_ADMITS_1"] == project.review(run).json["admissions"][0] == "Subclasses will now break."
    assert "- Subclasses will now break." in project.read(f"{run}/review.md")
    assert short["NEXT"].startswith("aiox-delegate diff ") and "--attest all" not in short.out
    accepted = project.call("aiox-review", run, "--accept", "--attest", short["TO_SETTLE"])
    assert accepted["ATTESTED"].startswith("AC1,AC2") and "**attested** AC1" in project.read(f"{run}/review.md")
