"""The executor's report against the change and the tests, in the forms that agents write it."""

import pytest

from aiox_delegate.model.job import Requirement
from aiox_delegate.model.review import CaseResult
from aiox_delegate.verdict.executor_report import doubts, invented_tests

CRITERIA = [Requirement("AC1", "One"), Requirement("AC2", "Two"), Requirement("AC3", "Three")]
TOUCHED = {"src/cart.py", "app/[id]/page.tsx", "dist/"}
REST = "\nAC1: see above\nAC2: see above\nAC3: see above\n"


def rules(*reports, criteria=CRITERIA):
    return [each.rule for each in doubts(reports, criteria, TOUCHED)]


@pytest.mark.parametrize(
    "form",
    [
        "PATH: AC1",
        "\ufeffPATH: AC1, AC2\r",
        "- `PATH`: AC1",
        "* **PATH** — AC1, adds the total",
        "1. ./PATH (new): AC 1",
        "| PATH | AC1 |",
        "- [PATH](/work/shop/PATH:3): AC1",
    ],
)
def test_a_listed_file_has_to_have_changed(form):
    assert rules(form.replace("PATH", "docs/cart.md") + REST) == ["reported-file-unchanged"]
    for path in ("src/cart.py", "cart.py", "/work/shop/src/cart.py", "app/[id]/page.tsx", "dist/cart.js"):
        assert rules(form.replace("PATH", path) + REST) == []


@pytest.mark.parametrize(
    "line",
    [
        "README.md: AC1 needed no change",
        "README.md: AC1 (reverted)",
        "README.md: describes it already",
        "I read README.md: AC1 is clear",
        "tests/test_old.py::test_total: AC1",
        "TestCart.test_total: AC1",
    ],
)
def test_a_file_that_is_only_mentioned_is_no_claim(line):
    assert rules(line + REST) == []


@pytest.mark.parametrize(
    ("report", "is_doubted"),
    [
        ("src/cart.py: AC1, AC3", True),
        ("AC1: tests/test_a.py::test_one", True),
        ("Done.", False),
        ("I began with AC1, and did the rest too.", False),
        ("src/cart.py: AC1, AC3\nNot done: AC2", False),
        ("src/cart.py: AC1-AC3", False),
        ("src/cart.py: AC1–3", False),
        ("src/cart.py: AC1, 2 and 3", False),
        ("src/cart.py: ac1, ac 2, AC-3", False),
    ],
)
def test_a_criterion_that_is_passed_over(report, is_doubted):
    assert rules(report) == ["criterion-passed-over"] * is_doubted


def test_an_earlier_attempt_or_a_command_may_answer_for_a_criterion():
    assert rules("src/cart.py: AC1, AC2", "src/cart.py: AC3") == []
    by_command = Requirement("AC2", "`make test` passes", ("make test",), commands_suffice=True)
    assert rules("src/cart.py: AC1", criteria=[CRITERIA[0], by_command]) == []


FILES = {"tests/test_a.py": "def test_one(): ...\ndef test_slow(): ...", "a.test.js": "it.each(rows)('adds %d', f)"}
CASES = [CaseResult("tests/test_a.py", "test_one", "passed"), CaseResult("a.test.js", "cart::adds 2", "passed")]


@pytest.mark.parametrize(
    ("name", "is_invented"),
    [
        ("tests/test_a.py::test_one", False),
        ("tests/test_a.py::test_slow", False),
        ("tests/test_a.py::test_slow covers it", False),
        ("tests/test_a.py has a case for it", False),
        ("test_slow", False),
        ("a.test.js > cart > adds 2", False),
        ("a.test.js::adds 2, which is the edge", False),
        ("Node.js does that", False),
        ("tests/test_a.py::test_frost", True),
        ("tests/test_b.py::test_one", True),
        ("`test_frost`", True),
        ("a.test.js > refuses frost", True),
    ],
)
def test_a_named_test_has_to_exist(name, is_invented):
    def is_written(file, text):
        return any(path.endswith(file) and text in content for path, content in FILES.items())

    found = [each.rule for each in invented_tests(f"AC1: {name}", ["AC1"], CASES, is_written)]
    assert found == ["reported-test-missing"] * is_invented
