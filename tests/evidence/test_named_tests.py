"""The tests that a report names for a criterion are found however it words them, and only real ones are proven."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.model.review import CaseResult
from aiox_delegate.verdict.executor_report import named_in, verified_tests

A, B = "tests/test_a.py::test_a", "tests/test_b.py::test_b"
CASES = [
    CaseResult("tests/test_a.py", "Cart::test_total[1-2]", "passed"),
    CaseResult("tests/test_a.py", "Cart::test_total_twice", "passed"),
    CaseResult("test/cart.test.js", "cart::adds, then rounds", "passed"),
    CaseResult("pay/fee_test.go", "TestFee::small_amount", "passed"),
    CaseResult("tests/test_mixed.py", "test_rows[good]", "passed"),
    CaseResult("tests/test_mixed.py", "test_rows[bad]", "failed"),
]
PROVEN = {case.id for case in CASES if case.status == "passed" and "twice" not in case.name}


@pytest.mark.parametrize(
    "report",
    [
        f"AC1: {A}, {B}",
        f"\ufeffAC1: {A}; {B}.\r\n",
        f"Done.\n\n- **AC1**: `{A}` and `{B}` (both new)",
        f"1. ac 1 — {A} and {B}",
        f"* AC1 (totals): {A}\n* AC-1: {B}",
        f"AC1:\n  - {A}\n  - {B}\nRisks:\n  - tests/test_c.py is slow",
        f"| AC1 | {A}, {B} |",
        f"src/a.py: AC1\nAC1: {A}, {B}\nAC10: tests/test_c.py\nAC2: none, it is only wording",
    ],
)
def test_wordings(report):
    assert named_in(report, ["AC1", "AC2"]) == {"AC1": [A, B]}


def test_one_line_may_serve_two_criteria():
    assert named_in(f"AC1, AC2: {A}", ["AC1", "AC2"]) == {"AC1": [A], "AC2": [A]}


@pytest.mark.parametrize(
    ("name", "proven"),
    [
        ("tests/test_a.py::Cart::test_total", True),
        ("tests/test_a.py::test_total[1-2]", True),
        ("./tests/test_a.py", True),
        ("tests.test_a.Cart.test_total", True),
        ("test/cart.test.js > cart > adds, then rounds", True),
        ("cart.test.js::adds, then rounds", True),
        ("TestFee/small_amount", True),
        ("tests/test_a.py::test_total_twice", False),
        ("tests/test_a.py::test_invented", False),
        ("tests/test_other.py::test_total", False),
        ("tests/test_mixed.py::test_rows", False),
    ],
)
def test_what_is_proven(name, proven):
    [test] = verified_tests(f"AC1: {name}", ["AC1"], CASES, PROVEN, set())["AC1"]
    assert (test.id, test.proven) == (name, proven)


@given(
    st.lists(st.sampled_from(["AC1", "ſ1", "İ", "S1", ":", " ", "\n", "`", ",", "-", A]) | st.text(max_size=3)).map(
        "".join
    )
)
def test_no_wording_proves_a_test_that_is_not_proven(report):
    named = verified_tests(report, ["AC1", "S1", "I"], CASES, set(), set())
    assert not any(test.proven for tests in named.values() for test in tests)
