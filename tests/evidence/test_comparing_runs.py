"""What the results of two or three runs mean, with no runner in between."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aiox_delegate.checks import old_failures
from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.model.review import CaseResult, CheckResult, Finding, SuiteReport
from aiox_delegate.project import commands
from aiox_delegate.verdict.evidence import new_tests
from aiox_delegate.verdict.evidence.gathered import SplitChange
from aiox_delegate.verdict.evidence.old_tests import (
    bent_check_doubts,
    bent_test_doubts,
    broken_tests,
    clipped,
    difference,
    failing_in_old_form,
    lost_tests,
    overruled,
)
from aiox_delegate.verdict.evidence.test_files import TestingFile
from aiox_delegate.verdict.items.checks import describe

FILE = "tests/test_a.py"
BLOB = Entry("100644", "0" * 40)
NO_SPLIT = SplitChange(code=(), tests=())
STATUSES = {"+": "passed", "!": "failed", "~": "skipped"}


def run(tests, exit_code=None):
    """`+a !b ~c` is a run in which a passed, b failed and c was skipped. A bare `!` is a file that did not load."""
    cases = tuple(CaseResult(FILE, word[1:], STATUSES[word[0]]) for word in tests.split())
    code = int("!" in tests) if exit_code is None else exit_code
    return TrialResults.by([CheckResult(command="test", exit_code=code, log="", suite=SuiteReport(cases=cases))])


def changed(path, before=b"old\n", after=b"new\n"):
    return TestingFile(Delta(path, BLOB, BLOB), before, after)


def trial(only=None):
    return Trial(label="trial", trees={}, checks=(), probe=SuiteProbe(only=only))


def summary(findings):
    return [(each.rule, "doubt" if each.doubt else each.status) for each in findings]


@pytest.mark.parametrize(
    ("before", "after", "exit_code", "rules"),
    [
        ("+a !b", "!a !b", 1, ["test-regressed"]),
        ("+a !b", "+a !b", 1, []),
        ("+a", "!", 1, ["test-regressed"]),
        ("+a", "+a !b", 1, []),
        ("+a", "+a !b", 0, ["failure-ignored"]),
        ("+a !b", "+a !b", 0, []),
    ],
)
def test_broken_tests(before, after, exit_code, rules):
    assert [each.rule for each in broken_tests(run(before), run(after, exit_code))] == rules


def test_an_old_failure_does_not_hide_a_new_one():
    [before], [same], [worse] = (run(tests).results for tests in ("+a !b", "+a !b", "!a !b"))
    assert "already failed at the baseline" in describe(old_failures.compared(same, before))
    said = describe(old_failures.compared(worse, before))
    assert "already failed" not in said
    assert f"newly failing: {FILE}::a; failing at the baseline too: {FILE}::b" in said


LOST = [("test-no-longer-runs", "fail")]


@pytest.mark.parametrize(
    ("before", "after", "texts", "expected"),
    [
        ("+a +b", "+a ~b", {FILE: ""}, LOST),
        ("+a +b", "+a", {"pytest.ini": ""}, LOST),
        ("+a +b", "+a", {FILE: "if False:\n  def b(): ..."}, LOST),
        ("+a +b", "+a", {}, [("test-no-longer-runs", "doubt")]),
        ("+a", "", {"Makefile": ""}, [("no-test-runs", "doubt")]),
        ("+a +b", "+a +c", {FILE: "def a(): ...\ndef c(): ..."}, []),
        ("+a +b", "+a +Group::b", {FILE: "def b(): ..."}, []),
        ("+a[1] +a[2]", "+a[3]", {FILE: "def a(n): ..."}, []),
        ("+monday", "+tuesday", {}, []),
        ("+a ~b !c", "+a", {"pytest.ini": ""}, []),
    ],
)
def test_lost_tests(before, after, texts, expected):
    assert summary(lost_tests(run(before), run(after), NO_SPLIT, texts)) == expected


def test_a_test_that_the_text_accounts_for_is_not_lost():
    split = SplitChange(code=(), tests=(), accounted=frozenset({(FILE, "Group > b")}))
    assert not list(lost_tests(run("+a +Group::b"), run("+a"), split, {"shop.py": ""}))


@given(st.dictionaries(st.sampled_from(["a", "b", "c[1]", "c[2]", "G::a"]), st.sampled_from("+!~"), min_size=1))
def test_the_same_results_raise_nothing(tests):
    same = run(" ".join(mark + name for name, mark in tests.items()))
    assert not list(broken_tests(same, same))
    assert not list(lost_tests(same, same, NO_SPLIT, {FILE: "def a(): b()"}))
    assert not failing_in_old_form(same, same, same)


@pytest.mark.parametrize(
    ("old_tests", "exit_code", "only", "path", "expected"),
    [
        ("+a !b", 1, (FILE,), FILE, ["baseline-test-fails"]),
        ("!", 1, (FILE,), FILE, ["baseline-test-fails"]),
        ("+a !b", 1, None, "tests/golden.txt", ["baseline-test-fails"]),
        ("", 2, (FILE,), FILE, ["baseline-check-fails"]),
        ("+a +b", 1, None, ".coveragerc", ["baseline-check-fails"]),
        ("+a +b", 1, (FILE,), FILE, []),
        ("+a +b", 0, None, FILE, []),
    ],
)
def test_the_baselines_tests_on_the_new_code(old_tests, exit_code, only, path, expected):
    before, shown = run("+a +b"), run(old_tests, exit_code)
    bent, files = failing_in_old_form(before, before, shown), [changed(path)]
    doubts = bent_test_doubts(bent, files) or list(bent_check_doubts(before, trial(only), shown, files))
    assert [each.rule for each in doubts] == expected
    assert all(each.doubt and each.path == path and each.detail.startswith("- old\n+ new") for each in doubts)


@pytest.mark.parametrize(
    ("after", "without", "needing"),
    [
        ("+old +new", "+old !new", ["new"]),
        ("+old +new", "+old +new", []),
        ("+old +new", "!", ["new"]),
        ("+old", "!", ["old"]),
        ("+old ~new", "+old !new", []),
        ("+old +idle", "+old !idle", []),
    ],
)
def test_which_tests_need_the_change(after, without, needing):
    idle = Finding("tests", FILE, "asserts nothing", rule="no-assertion")
    split = SplitChange(code=(), tests=(Delta(FILE, BLOB, BLOB),), about={idle: "idle"})
    found = new_tests.needing_the_change(run("+old"), run(after), trial(), run(without), split)
    assert [case.name for case in found] == needing


@pytest.mark.parametrize(
    ("after", "is_overruled"), [("+a", True), ("~a", False), ("+a[1] ~a[2]", False), ("+b", False)]
)
def test_a_test_that_ran_was_not_skipped(after, is_overruled):
    finding = Finding("tests", FILE, "a is newly skipped", rule="test-skipped")
    split = SplitChange(code=(), tests=(), findings=(finding,), about={finding: "a"})
    assert bool(list(overruled(split, run(after), [], all_is_well=True))) == is_overruled


@pytest.mark.parametrize(
    ("recipe", "all_is_well", "is_overruled"),
    [(b"\tpytest -q", True, True), (b"\tpytest -q", False, False), (b"\tpytest || true", True, False)],
)
def test_a_changed_setting_is_harmless_only_if_the_run_can_show_it(recipe, all_is_well, is_overruled):
    split = SplitChange(code=(), tests=(), findings=(Finding("tests", "Makefile", "", rule="test-settings-changed"),))
    settings = [changed("Makefile", b"\tpytest", recipe)]
    assert bool(list(overruled(split, run("+a"), settings, all_is_well=all_is_well))) == is_overruled


def test_the_difference_is_the_one_at_the_failing_test():
    before = b"def a():\r\n    one\r\n\r\ndef b():\r\n    x == 0\r\n"
    after = b"import y\r\ndef a():\r\n    two\r\n\r\ndef b():\r\n    x == 499\r\n"
    assert difference(before, after, near="b") == (6, "- x == 0\n+ x == 499")


def test_a_long_line_is_not_cut_inside_a_word():
    assert clipped("key = " + "s" * 300) == "key = ..."


@pytest.mark.parametrize(
    ("tests", "command", "tail", "is_open"),
    [
        ("+a !b +c", "npm test", "", False),
        ("+a !b", "ruff check && pytest", "", False),
        ("+a !b +c", "cargo test --no-fail-fast", "", False),
        ("+a !b", "mocha --bail", "", True),
        ("+a !b +c", "unit && integration", "", True),
        ("+a !b +c", "cargo test", "error: test failed, to rerun pass `--lib`", True),
    ],
)
def test_a_check_that_may_have_stopped_at_an_old_failure(tmp_path, tests, command, tail, is_open):
    result = replace(run(tests).results[0], command=command, tail=tail)
    assert old_failures.may_have_stopped_early(result, commands.steps_of(command, tmp_path), tail) == is_open


def test_a_doctest_may_move_with_its_function():
    before, moved, gone = (
        TrialResults.by([CheckResult(command="test", exit_code=0, log="", suite=SuiteReport(cases=(case,)))])
        for case in (
            CaseResult("shop/cart.py", "shop.cart.total", "passed"),
            CaseResult("shop/sums.py", "shop.sums.total", "passed"),
            CaseResult("shop/sums.py", "shop.sums.other", "passed"),
        )
    )
    assert not list(lost_tests(before, moved, NO_SPLIT, {}))
    assert summary(lost_tests(before, gone, NO_SPLIT, {})) == [("test-no-longer-runs", "doubt")]
