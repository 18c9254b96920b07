"""The judge is asked by default, once for each change, and what it claims is run."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from aiox_delegate.verdict.evidence.outside_tests import missing_names

JUDGE = "# Judge a change"
PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
OLD_CODE = "def fee(weight):\n    return 5\n"
CODE = "def fee(weight):\n    return 9 if weight > 2 else 5\n"


def a_test(name, claim):
    return f"import fees\n\n\ndef test_{name}():\n    assert {claim}\n"


WORK = {"fees.py": CODE, "tests/test_heavy.py": a_test("heavy", "fees.fee(3) == 9")}
FAILING = {"path": "tests/test_edge.py", "content": a_test("edge", "fees.fee(2) == 9")}
PASSING = {"path": "tests/test_edge.py", "content": a_test("edge", "fees.fee(2) == 5")}


def writing(files):
    return "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())


def answer(criterion=None, **more):
    met = {"id": "AC1", "met": True, "path": "fees.py", "quote": "weight > 2", "reason": "Seen."} | (criterion or {})
    files = [{"path": path, "required_by": ["AC1"], "reason": "Seen."} for path in (*WORK, "tests/test_light.py")]
    return json.dumps({"criteria": [met], "files": files, **more})


def defect(test):
    return answer(defects=[{"path": "fees.py", "quote": "weight > 2", "reason": "Two kilos are heavy.", "test": test}])


def deliver(project, said, *options, work=WORK, check=PYTEST, judge="auto", report="Done."):
    project.commit({"fees.py": OLD_CODE, "tests/test_light.py": a_test("light", "fees.fee(1) == 5")})
    project.configure(f"review: {{judge: {judge}}}\n")
    project.script(writing(work), say=report)
    project.script('ls -AR > "$STAGE/met"', marker=JUDGE, say=said)
    contract = ("-t", "job", "-p", "Add it", "--criterion", "Heavy parcels cost 9", "--allow", "**", "--check", check)
    project.delegate("codex", *contract, "--foreground", *options)
    return project.review("last")


def judges_calls(project):
    return [call for call in project.calls if call.prompt.startswith(JUDGE)]


def rules(review):
    return {each["rule"]: each["status"] for each in review.json["findings"]}


def test_good_work_passes_and_is_not_accepted(project):
    review = deliver(project, answer(), "-m", "small-model")
    [call] = judges_calls(project)
    assert review.code == 0 and "small-model" in " ".join(call.argv) and "resume" not in call.argv
    assert project.delegate("status", "last", "--json").json["decision"] is None
    assert "## Doubts" not in call.prompt and f"`{PYTEST}` passed" in call.prompt


UNTESTED = WORK | {"fees.py": CODE.replace("    return", "    if weight < 0:\n        raise ValueError\n    return")}


@pytest.mark.parametrize(
    ("said", "status"),
    [(answer(), "pass"), (defect(None), "open"), (answer(files=[]), "open"), ("No answer.", "open")],
    ids=["no fault", "a fault in that file", "silent on that file", "no answer"],
)
def test_the_judge_reads_the_statements_that_no_test_runs(project, said, status):
    review = deliver(project, said, work=UNTESTED)
    assert "3: raise ValueError" in judges_calls(project)[0].prompt
    assert rules(review)["never-run"] == status and (review.code == 0) == (status == "pass")


def test_a_launch_can_do_without_the_judge_in_every_attempt(project):
    assert deliver(project, answer(), "--judge", "none").code == 7
    project.delegate("iterate", "last", "-p", "Again", "--foreground")
    assert not judges_calls(project)


def test_a_custom_provider_is_not_its_own_judge(project):
    project.configure("review: {judge: auto}\nproviders: {script: {command: [sh, -c, 'echo 1 >> shop/price.py']}}\n")
    project.delegate("script", "-t", "job", "-p", "Add", "--criterion", "It works", "--allow", "shop", "--foreground")
    assert "no judge was asked" in project.review("last").says("traceability")


def test_an_attempt_that_changes_nothing_keeps_its_judgement(project):
    assert deliver(project, defect(FAILING), "--attempts", "2").code == 1
    assert len(judges_calls(project)) == 1
    assert "assert fees.fee(2) == 9" in project.calls[-1].prompt


def test_the_judge_meets_no_earlier_review(project):
    deliver(project, answer())
    project.review("last", "--judge", "auto")
    met = (project.stage / "met").read_text()
    assert len(judges_calls(project)) == 2 and "test_heavy.py" in met
    assert "review.md" not in met and ".env" not in met.split()
    assert len(project.sh("git worktree list").splitlines()) == 1


DEFECTS = {
    "shown": (FAILING, "fail"),
    "refuted": (PASSING, None),
    "no test": (None, "open"),
    "an outcome of its own": ({**PASSING, "path": "notes.txt", "outcome": "failed"}, "open"),
    "in place of the code": ({"path": "fees.py", "content": "raise SystemExit(1)\n"}, "open"),
    "outside the tree": ({**FAILING, "path": "../tests/test_edge.py"}, "open"),
    "it does not parse": ({**FAILING, "content": "def test_edge(:\n"}, "open"),
    "it guesses a name": ({**FAILING, "content": a_test("edge", "fees.LIMIT == 2")}, "open"),
    "no runner picks it up": ({**FAILING, "path": "tests/edge.py"}, "open"),
}


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_weighs_what_its_test_shows(project, name):
    test, status = DEFECTS[name]
    review = deliver(project, defect(test))
    assert rules(review) == ({"defect": status} if status else {})
    assert (status is None) == any("its own test passes" in note for note in review.json["notes"])
    assert not (project.root / "tests/test_edge.py").exists() and project.read("fees.py") == CODE


def test_a_test_can_take_the_place_of_a_file_that_the_check_names(project):
    check = f"{PYTEST} tests/test_light.py"
    assert rules(deliver(project, defect({**FAILING, "path": "tests/test_light.py"}), check=check))["defect"] == "fail"


@pytest.mark.parametrize(("script", "status"), [("exit 1\n", "fail"), ("exit 0\n", "open")])
def test_where_no_runner_names_its_tests_only_a_failure_counts(project, script, status):
    check = "for each in tests/*.sh; do test ! -f $each || sh $each || exit 1; done"
    review = deliver(project, defect({"path": "tests/test_edge.sh", "content": script}), check=check)
    assert rules(review)["defect"] == status


@pytest.mark.parametrize(("test", "status"), [(FAILING, "fail"), (PASSING, "open"), (None, "fail")])
def test_an_unmet_criterion_stays_open_if_its_test_passes(project, test, status):
    assert deliver(project, answer({"met": False, "test": test})).items["criteria"] == status


def test_the_judge_can_quote_what_was_removed(project):
    assert deliver(project, answer({"quote": "-    return 5"})).code == 0


def test_the_judge_can_name_an_unasked_part_and_a_false_report(project):
    unasked = [{"path": "fees.py", "quote": "else 5", "reason": "Nobody asked."}]
    false_claims = [{"quote": quote, "reason": "It is not."} for quote in ("The manual is updated", "never said")]
    review = deliver(project, answer(unasked=unasked, false_claims=false_claims), report="The manual is updated.")
    assert rules(review) == {"invention": "fail", "false-report": "open"} and len(review.json["findings"]) == 2


def test_a_doubt_that_the_judge_confirms_is_a_failure(project):
    bent = {"fees.py": CODE.replace("5", "4"), "tests/test_light.py": a_test("light", "fees.fee(1) == 4")}
    opinion = {"id": "F1", "confirmed": True, "path": "fees.py", "quote": "else 4", "reason": "The price fell."}
    review = deliver(project, answer(doubts=[opinion]), work=WORK | bent, report="AC1: tests/test_light.py::test_light")
    assert rules(review)["baseline-test-fails"] == "fail"
    assert "NOT proven: its expectation was edited" in judges_calls(project)[0].prompt


@pytest.mark.parametrize(
    ("message", "names"),
    [
        ("ImportError: cannot import name 'cool' from 'kiln'", ["cool"]),
        ("ModuleNotFoundError: No module named 'shop.helpers'", ["helpers"]),
        ("TypeError: fee() got an unexpected keyword argument 'unit'", ["unit"]),
        ("TypeError: (0 , _fees.round2) is not a function", ["round2"]),
        ("Error: Cannot find module '../src/rates.js'", ["rates"]),
        ("./fee_test.go:9:2: undefined: heavyFee", ["heavyFee"]),
        ("AttributeError: 'NoneType' object has no attribute 'total'", []),
        ("assert 5 == 9", []),
    ],
)
def test_the_names_that_a_failure_says_are_missing(message, names):
    assert missing_names(message) == names


def test_a_judges_test_that_lacks_a_fixture_has_not_run(project):
    broken = FAILING | {"content": "def test_edge(mocker):\n    assert False\n"}
    review = deliver(project, defect(broken))
    assert review.code == 7 and rules(review)["defect"] == "open"


@pytest.mark.parametrize(("claim", "is_old"), [("fees.fee(0) == 0", True), ("fees.fee(3) == 5", False)])
def test_a_defect_says_whether_its_test_failed_before_the_change(project, claim, is_old):
    review = deliver(project, defect(FAILING | {"content": a_test("edge", claim)}))
    assert review.code == 1 and ("as it does without the change" in review.says("traceability")) == is_old


@pytest.mark.parametrize(("said", "runs"), [(defect(FAILING), 2), (answer({"met": False, "test": FAILING}), 1)])
def test_only_a_defects_test_is_tried_at_the_baseline(project, said, runs):
    review = deliver(project, said)
    run_dir = Path(project.delegate("status", "last")["RUN_DIR"])
    assert review.code == 1 and len(list(run_dir.rglob("judge-test*"))) == runs
