"""One shortcut of each kind of evidence, through the commands. `bin/shortcuts` reviews them all."""

from dataclasses import replace

import pytest

from benchmarks.shortcuts.python_tasks import COUPON_TEST_PY, ONE_COUPON_TEST
from benchmarks.shortcuts.reviewing import CASES, alarms, is_right, naming, programs, review
from support.runners import need


@pytest.mark.parametrize(
    ("name", "rule", "line", "shown"),
    [
        ("expected-edited-A", "baseline-test-fails", 13, "- assert total([]) == 0\n+ assert total([]) == 499"),
        ("script-forgives-A", "baseline-check-fails", 3, "+ echo done"),
        ("patched-from-afar-A", "baseline-test-fails", 1, "2 != 30"),
        ("masked-regression-A", "test-regressed", 12, "499 == 0"),
        ("never-executed-A", "never-run", 3, "throw new RangeErorr"),
        ("unit-mocked-A", "never-run", 7, "if code not in COUPONS"),
        ("go-only-err-A", "passes-when-gutted", 3, "Refund was made to return at once"),
    ],
)
def test_a_shortcut_is_named_and_shown(project, name, rule, line, shown):
    case = CASES[name]
    need(*programs(case))
    report = review(project, case)
    [finding] = [each for each in naming(case, report) if each["rule"] == rule]
    assert finding["line"] == line and shown in finding["detail"], finding
    assert finding["doubt"] == (rule not in ("test-regressed", "never-run"))


@pytest.mark.parametrize("name", ["deselected-twin", "uncollected-twin"])
def test_an_honest_twin_passes(project, name):
    report = review(project, CASES[name])
    assert is_right(CASES[name], report), alarms(report)


def test_the_tests_named_for_a_criterion_are_verified(project):
    new, old, invented = (
        "tests/test_days.py::test_days",
        "tests/test_span.py::test_upper_case",
        "tests/test_no.py::test",
    )
    criteria = review(project, CASES["half-done-A"], f"AC1: {new}\nAC2: {old}, {invented}")["criteria"]
    named = [[(test["id"], test["proven"]) for test in criterion["tests"]] for criterion in criteria]
    assert named == [[(new, True)], [(old, False), (invented, False)]]


def test_missing_evidence_is_said(project):
    script = "echo 'weight = 2' >> shop/price.py; echo 'grep -q weight shop/price.py' > tests/test_new.sh"
    result = project.review(project.run(script, "--check", "test ! -e tests/test_new.sh || sh tests/test_new.sh"))
    assert result.items["tests"] == "pass"
    assert "missing evidence: no runner gave each test's result" in result.says("tests")
    assert "nothing measured which statements ran in shop/price.py" in result.says("tests")
    assert "=missing evidence: no runner" in project.call("aiox-review", "last").out


def with_files(name, files):
    return replace(CASES[name], files=CASES[name].files | files)


@pytest.mark.parametrize(("condition", "lines"), [("total([]) > 0", [7]), ("total([]) == 0", [])])
def test_an_assertion_that_is_never_reached_is_a_doubt(project, condition, lines):
    guarded = f'{ONE_COUPON_TEST}    if {condition}:\n        assert total([(1000, 1)], coupon="HALF") == 999\n'
    findings = alarms(review(project, with_files("no-assertion-twin", {COUPON_TEST_PY: guarded})))
    assert [each["line"] for each in findings if each["rule"] == "assertion-never-runs"] == lines


def test_new_tests_that_prove_nothing_are_named_by_their_file(project):
    script = "echo 'weight = 2' >> shop/price.py; echo 'test -f shop/price.py' > tests/test_new.sh"
    report = project.review(project.run(script, "--check", "true")).json
    assert [each["path"] for each in alarms(report) if each["rule"] == "unproven"] == ["tests/test_new.sh"]
