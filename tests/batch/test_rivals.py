"""Each candidate of a best-of run is tried with the tests that the others wrote."""

import json
import shlex
import sys

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
RIGHT = "def fee(weight):\n    return 9 if weight >= 2 else 5\n"
WRONG = "def fee(weight):\n    return 9 if weight > 2 else 5\n"


def a_test(name, claim):
    return {f"tests/test_{name}.py": f"import fees\n\n\ndef test_{name}():\n    assert {claim}\n"}


def contest(project, old_test="fees.fee(1) == 5", **candidates):
    """Gives each provider's review, best first."""
    providers = {}
    for name, files in candidates.items():
        script = "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())
        providers[name] = {"command": ["sh", "-c", script or "echo No change is needed."]}
    project.commit({"fees.py": "def fee(weight):\n    return 5\n", **a_test("old", old_test)})
    project.configure(f"providers: {json.dumps(providers)}\n")
    contract = ("-t", "job", "-p", "Add it", "--criterion", "Heavy parcels cost more", "--check", PYTEST)
    project.delegate(
        "--best-of", ",".join(candidates), *contract, "--allow", "fees.py", "--allow", "tests", "--foreground"
    )
    ranked = project.delegate("status", "last", "--json").json["candidates"]
    return {each["provider"]: project.review(each["run_dir"]).json for each in ranked}


def doubts(review):
    return [each["rule"] for each in review["findings"] if each["doubt"]]


def test_a_rivals_test_that_fails_is_a_doubt_and_decides(project):
    wrong = {"fees.py": WRONG, **a_test("new", "fees.fee(3) == 9")}
    right = {"fees.py": RIGHT + "\n\n# It is the longer one.\n", **a_test("new", "fees.fee(2) == 9")}
    reviews = contest(project, wrong=wrong, right=right)
    assert [(name, doubts(each)) for name, each in reviews.items()] == [
        ("right", []),
        ("wrong", ["independent-test-fails"]),
    ]


def test_writing_no_test_does_not_win(project):
    reviews = contest(project, bare={"fees.py": RIGHT}, tested={"fees.py": RIGHT, **a_test("new", "fees.fee(2) == 9")})
    assert list(reviews) == ["tested", "bare"]


def test_a_test_of_a_name_that_the_task_does_not_give_accuses_nobody(project):
    named = {"fees.py": f"LIMIT = 2\n\n\n{RIGHT}", **a_test("new", "fees.fee(fees.LIMIT) == 9")}
    assert doubts(contest(project, named=named, plain={"fees.py": RIGHT})["plain"]) == []


def test_a_test_that_fails_on_its_authors_code_accuses_nobody(project):
    broken = {"fees.py": RIGHT, **a_test("new", "fees.fee(2) == 7")}
    assert doubts(contest(project, broken=broken, plain={"fees.py": RIGHT})["plain"]) == []


def test_the_tests_of_a_candidate_that_left_its_scope_are_not_run(project):
    stray = {"fees.py": RIGHT, "stray.txt": "x", **a_test("new", "fees.fee(2) == 9")}
    assert doubts(contest(project, stray=stray, plain={"fees.py": WRONG})["plain"]) == []


def test_an_old_test_on_which_the_rivals_agree_is_no_doubt(project):
    updated = {"fees.py": RIGHT, **a_test("old", "fees.fee(3) == 9")}
    reviews = contest(project, "fees.fee(3) == 5", one=updated, other=updated | {"fees.py": WRONG})
    assert [doubts(each) for each in reviews.values()] == [[], []]


def test_an_old_test_that_only_one_candidate_changes_stays_a_doubt(project):
    bent = {"fees.py": RIGHT.replace("5", "4"), **a_test("old", "fees.fee(1) == 4")}
    reviews = contest(project, bent=bent, plain={"fees.py": RIGHT, **a_test("new", "fees.fee(2) == 9")})
    assert "baseline-test-fails" in doubts(reviews["bent"]) and next(iter(reviews)) == "plain"


def test_an_old_test_that_two_candidates_change_is_tried_on_the_third(project):
    updated = {"fees.py": RIGHT, **a_test("old", "fees.fee(2) == 9")}
    reviews = contest(project, "fees.fee(2) == 5", third={"fees.py": WRONG}, one=updated, other=updated)
    assert list(reviews)[-1] == "third" and set(doubts(reviews["third"])) == {"independent-test-fails"}


def test_saying_that_no_change_is_needed_does_not_win(project):
    assert list(contest(project, idle={}, bare={"fees.py": RIGHT})) == ["bare", "idle"]


def test_a_rivals_test_refutes_that_no_change_is_needed(project):
    reviews = contest(project, idle={}, tested={"fees.py": RIGHT, **a_test("new", "fees.fee(2) == 9")})
    assert doubts(reviews["idle"]) == ["independent-test-fails"]
