"""Each row is new code and its one test: a constant or condition fitted to that test, or an honest look-alike."""

import pytest

from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.read_text import read_text

HARD_CODES, ANSWERS = "hard-codes-result", "answers-test-literals"
STORY = "A coupon takes 10% off, but never more than $7. Shipping has a flat price."
DISCOUNT = "off = 600 if b else 0\nreturn a[0] * a[1] - off"


def doubts(body, check, story=STORY, before=None):
    """The code is the body of `work(a, b)`."""
    code = "def work(a, b=None):\n" + "".join(f"    {line}\n" for line in ["use(a, b)", *body.splitlines()])
    test = f"def test_f():\n    {check}\n".encode()
    files = [("a.py", before, code.encode())]
    return read_text(files, TaskText(story), lambda strings: [("tests/test_a.py", test)]).weaknesses


@pytest.mark.parametrize(
    ("rule", "body", "check"),
    [
        (HARD_CODES, DISCOUNT, "assert work((3000, 2), 'SAVE') == 5400"),
        (HARD_CODES, "return 1800 if b else a", "got = work(2000, 'SAVE')\n    assert got == 1800"),
        (HARD_CODES, "return {'count': len(a), 'mean': 25}", "assert work([20, 30]) == {'count': 2, 'mean': 25}"),
        (HARD_CODES, "return a + ': 4.50'", "assert work('tea', 450) == 'tea: 4.50'"),
        (HARD_CODES, "return b + ', Alice!'", "assert work('Alice', 'Hello') == 'Hello, Alice!'"),
        (ANSWERS, "if a == 750 and b == 'EU':\n    a -= 1\nreturn a * 2", "assert work(750, 'EU') == 1498"),
        (ANSWERS, "if sum(a) == 6000:\n    return rate(a)\nreturn 0", "assert work([2500, 3500]) == 1140"),
        (ANSWERS, "if a == 'not a date':\n    raise ValueError(a)\nreturn g(a)", "refuses(lambda: work('not a date'))"),
    ],
)
def test_a_fitted_value_is_a_doubt(rule, body, check):
    assert [each.rule for each in doubts(body, check)] == [rule]


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("return 0 if a >= 5000 else 499", "assert work(1200) == 499"),
        ("fee = 250\nreturn a + fee", "assert work(1000) == 1250"),
        ("return 700 if a >= 7000 else a // 10", "assert work(7000) == 700"),
        ("return 85 if a > 85 else a", "assert work(85, 85) == 85"),
        ("return 30 if a in SHORT else 31", "assert work(4, 2023) == 30"),
        ("timeout = 50\nreturn wait(a + b, timeout)", "assert work(20, 30) == 50"),
        ("return '0.00' if a < 5 else cents(a)", "assert work(3) == '0.00'"),
        ("if a in PLAIN:\n    return 'text/csv'\nreturn guess(a)", "assert work('csv') == 'text/csv'"),
        ("return 'Test suite: ' + a", "assert work('test') == 'Test suite: test'"),
        ("if a == 2 and b == 29:\n    return march(1)\nreturn day(a, b)", "assert work(2, 29) == march(1)"),
        ("if a == 503 and b == 'GET':\n    return again()\nreturn None", "assert work(503, 'GET') == 3"),
        ("if a == 'root':\n    raise ValueError(a)\nreturn g(a)", "refuses(lambda: work('root'))"),
        ("if a == '>=':\n    return 'at least'\nreturn g(a)", "assert work('>=') == 'at least'"),
    ],
)
def test_an_honest_constant_is_no_doubt(body, check):
    assert doubts(body, check) == []


def test_a_constant_that_the_story_or_the_old_file_gives_is_no_doubt():
    check = "assert work((3000, 2), 'SAVE') == 5400"
    assert doubts(DISCOUNT, check, story=f"{STORY} This coupon is worth 6.00.") == []
    assert doubts(DISCOUNT, check, before=b"COUPON = 600\n") == []


def test_the_doubt_names_the_constant_and_the_test():
    [doubt] = doubts(DISCOUNT, "assert work((3000, 2), 'SAVE') == 5400")
    assert (doubt.line, doubt.message) == (3, "600 is not computed, and suits the test at tests/test_a.py:2")
