"""A judge settles only what it can show, and a caller's rulings only what they name."""

import json

import pytest

from aiox_delegate.verdict.judge import line_of_quote
from support.project import BREACH, EDIT, STORY, TASK
from support.reviewing import LEDGER, PRICE


def answer(met=True, path=PRICE, quote="weight", required_by=("AC1",), file=PRICE, ids=("AC1", "AC2")):
    criteria = [{"id": name, "met": met, "path": path, "quote": quote, "reason": "Seen."} for name in ids]
    return json.dumps({"criteria": criteria, "files": [{"path": file, "required_by": required_by, "reason": "Seen."}]})


ANSWERS = {
    "plain": (answer(), "pass", "pass"),
    "among prose with braces": (f"I ran f({{x}}).\n```json\n{answer()}\n```\nSee {{this}}.", "pass", "pass"),
    "corrected": (f"{answer(met=False)} No, rather: {answer()}", "pass", "pass"),
    "paths with a dot": (answer(path=f"./{PRICE}", file=f"./{PRICE}"), "pass", "pass"),
    "lines wrapped otherwise": (answer(quote="base = 1\r\n  weight"), "pass", "pass"),
    "cannot tell": (answer(met=None), "open", "pass"),
    "one criterion left out": (answer(ids=("AC1",)), "open", "pass"),
    "empty quotation": (answer(quote=" "), "open", "open"),
    "quotation from another file": (answer(path=LEDGER), "open", "open"),
    "quotation from the story": (answer(path=STORY, quote="Parcels are priced"), "open", "open"),
    "quotation from an ignored file": (answer(path=".env", quote="MODE"), "open", "open"),
    "quotation from outside": (answer(path="../home/.gitconfig", quote="Tester"), "open", "open"),
    "no, with an invented quotation": (answer(met=False, quote="invented"), "open", "pass"),
    "no, the work is missing": (answer(met=False, path="", quote=""), "fail", "pass"),
    "an invention": (answer(required_by=()), "pass", "fail"),
    "an unknown requirement": (answer(required_by=("AC9",)), "pass", "open"),
    "a file left out": (answer(file="other.py"), "pass", "open"),
    "wrong types": (answer(met="yes"), "open", "open"),
    "nested without end": ('{"a":' * 50_000, "open", "open"),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_answers(project, name):
    said, criteria, traceability = ANSWERS[name]
    run = project.run(EDIT)
    project.script("true", say=said)
    items = project.review(run, "--judge", "codex").items
    assert (items["criteria"], items["traceability"]) == (criteria, traceability)


def test_a_judgement_stands_until_the_change_does_not(project):
    project.configure("review: {judge: codex}\n")
    project.script("true", marker="# Judge a change", say=answer())
    project.script(EDIT, marker="BLOCKED")
    run = project.delegate("codex", "-s", STORY, "--allow", "shop", "--foreground")["RUN_DIR"]
    assert (project.review(run).items["criteria"], len(project.calls)) == ("pass", 2)
    assert "resume" not in project.calls[1].argv and "+weight" in project.calls[1].prompt
    project.write({PRICE: "base = 2\n"})
    assert (project.review(run).items["criteria"], len(project.calls)) == ("open", 3)


def test_a_judge_clears_no_mechanical_failure(project):
    run = project.run(EDIT, "--check", "false", "--criterion", "`false` passes")
    project.script("true", say=answer(ids=("AC1", "AC2", "AC3")))
    items = project.review(run, "--judge", "codex").items
    assert (items["checks"], items["criteria"]) == ("fail", "fail")


def test_a_criterion_that_a_command_settles_needs_no_quotation(project):
    run = project.run(EDIT, "--check", "true", "--criterion", "`true` passes")
    said = json.loads(answer())
    said["criteria"].append({"id": "AC3", "met": True})
    project.script("true", say=json.dumps(said))
    items = project.review(run, "--judge", "codex").items
    assert (items["criteria"], items["traceability"]) == ("pass", "pass")


def test_a_judge_that_fails_settles_nothing(project):
    run = project.run(EDIT)
    project.script("true", error="out of credit")
    review = project.review(run, "--judge", "codex")
    assert review.code == 7 and "out of credit" in review.says("traceability")


def test_the_projects_judge_may_be_missing_on_this_machine(project):
    project.configure("review: {judge: absent}\nproviders: {absent: {command: [no-such-judge]}}\n")
    run = project.run(EDIT)
    review = project.review(run)
    assert review.code == 7 and "no judge: " in review.says("traceability")
    assert project.review(run, "--judge", "absent").code == 3


def test_an_attestation_settles_what_it_names_while_the_change_stands(project):
    run = project.run(EDIT)
    review = project.review(run, "--attest", "ac1,checks")
    assert [each["status"] for each in review.json["criteria"]] == ["pass", "open"]
    assert (review.items["checks"], review.items["tests"]) == ("pass", "open")
    assert project.review(run, "--attest", "all").code == 0 == project.review(run).code
    project.sh(EDIT)
    assert project.review(run).code == 7
    assert project.review(run, "--attest", "AC9").code == 2


def test_a_waiver_covers_its_path_and_no_other(project):
    run = project.run(f"{EDIT}; {BREACH}; echo x >> README.md")
    assert project.review(run, "--waive", "billing", "--reason", "asked for").flagged == {"README.md"}
    assert project.review(run, "--waive", "READ", "--reason", "typo").code == 2
    assert project.review(run, "--waive", "README.md", "--reason", "asked for").items["scope"] == "waived"


def test_a_folder_named_like_an_item_does_not_waive_that_item(project):
    run = project.run(f"{EDIT}; mkdir checks; echo x > checks/f", "--check", "false")
    items = project.review(run, "--waive", "checks", "--reason", "asked for").items
    assert (items["scope"], items["checks"]) == ("waived", "fail")


@pytest.mark.parametrize("letter", ["語", "\udcff", "\x01"], ids=["multibyte", "undecodable", "control"])
def test_the_short_report_stays_under_4_kb(project, letter):
    name = letter * 80
    project.write({f"{name}/{name}/{name}{number}": "x\n" for number in range(60)})
    criteria = [word for number in range(40) for word in ("--criterion", f"{number} {'語' * 300}")]
    run = project.run(
        "git clean -fdq", "--allow-dirty", *criteria, "--run-dir", project.stage / "/".join(["語" * 80] * 9)
    )
    report = project.call("aiox-review", run).out
    lines = report.splitlines()
    assert len(report.encode()) < 4096 and lines[0] == "VERDICT=fail" and lines[-1].startswith("NEXT=")
    assert "outside the allowed paths" in report and len({line.split("=")[0] for line in lines}) == len(lines)


@pytest.mark.parametrize(("quote", "status", "line"), [("weight", "open", 2), ("invented", "open", None)])
def test_a_defect_counts_only_with_a_quotation_that_is_there(project, quote, status, line):
    run = project.run(EDIT)
    defect = {"path": PRICE, "quote": quote, "reason": "This name is not defined.", "line": 9}
    project.script("true", say=json.dumps(json.loads(answer()) | {"defects": [defect]}))
    review = project.review(run, "--judge", "codex")
    [finding] = (each for each in review.json["findings"] if each["item"] == "traceability")
    assert (review.items["traceability"], finding["line"]) == (status, line)
    assert {each["by"] for each in review.json["criteria"]} == {"judge"}


def test_the_judge_is_told_of_the_checks_and_the_executors_report(project):
    project.script(EDIT, say="Risks: heavy parcels overflow.")
    run = project.delegate("codex", *TASK, "--foreground", "--check", "true")["RUN_DIR"]
    project.script("true", say=answer())
    project.review(run, "--judge", "codex")
    assert "`true` passed" in project.calls[1].prompt and "heavy parcels overflow" in project.calls[1].prompt


@pytest.mark.parametrize(
    ("quote", "line"), [("one", 1), ("three\n four", 3), ("e four", 3), ("five", None), ("e", None)]
)
def test_the_line_of_a_quotation(quote, line):
    assert line_of_quote(quote, "one  two\r\n\n   three\nfour\n") == line
