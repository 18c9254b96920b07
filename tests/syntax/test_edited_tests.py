"""Edits to old tests that need no doubt, and those that resemble them."""

import pytest

from aiox_delegate.model.review import CaseResult
from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.edited_tests import is_edited_as_asked, only_gains_tests

PYTHON = """\
import kiln
from kiln import heat


def test_cold():
    assert heat(0) == "heating to 0"


def test_empty_load():
    assert kiln.fee([]) == 0
"""
SCRIPT = """\
import { heat } from '../kiln.js';

describe('heat', () => {
  it('refuses frost', () => {
    expect(() => heat(-1)).toThrow('too cold');
  });
});
"""
NEW = "\n\ndef test_new():\n    assert heat(5)\n"


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (PYTHON + NEW, True),
        ((PYTHON + NEW).replace("\n", "\r\n"), True),
        ("import pytest\n" + PYTHON.replace("import heat", "import cool, heat") + NEW, True),
        (PYTHON + "\n\nclass TestMore:\n    def test_it(self, fake):\n        fake.return_value = 1\n", True),
        (PYTHON + "\n\ndef fired(a):\n    return heat(a)\n" + NEW, True),
        (PYTHON.replace("== 0", "== 499") + NEW, False),
        (PYTHON.replace("def test_cold():\n", "def test_cold():\n    return\n"), False),
        (PYTHON.replace("from kiln import heat", "from fake import heat"), False),
        (PYTHON.replace("import heat\n", "import heat\nfrom fake import heat\n"), False),
        (PYTHON + "\n\ndef heat(a):\n    return 'heating to 0'\n", False),
        (PYTHON + "\n\n@pytest.fixture(autouse=True)\ndef mend(monkeypatch):\n    mend_it(monkeypatch)\n", False),
        (PYTHON + "\n\ndef test_new():\n    kiln.FEE = 0\n", False),
        (PYTHON + "kiln.FEE = 0\n", False),
    ],
)
def test_a_file_that_only_gains_tests(after, expected):
    assert only_gains_tests("tests/test_a.py", PYTHON.encode(), after.encode()) == expected


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ("  it('heats', () => expect(heat(1)).toBe(2));\n", True),
        ("  beforeEach(() => mend());\n", False),
        ("  it('heats', () => { jest.spyOn(kiln, 'heat'); });\n", False),
    ],
)
def test_a_group_that_only_gains_tests(added, expected):
    after = SCRIPT.replace("  it(", f"{added}  it(")
    assert only_gains_tests("a.test.js", SCRIPT.encode(), after.encode()) == expected


@pytest.mark.parametrize(
    ("test", "old", "new", "task", "expected"),
    [
        ("test_cold", '"heating to 0"', '"off"', "`heat(0)` gives 'off'", True),
        ("test_cold", '"heating to 0"', '"off"', "Turn the lamp off.\n- `heat(0)` is cheap", False),
        ("test_cold", '"heating to 0"', '"off"', "`heat(20)` gives 'off'", False),
        ("test_cold", '== "heating to 0"', '!= "off"', "`heat(0)` gives 'off'", False),
        ("test_cold", '"heating to 0"', '""', "`heat(0)` gives less", False),
        ("test_empty_load", "== 0", "== 499", "An empty load costs 499", True),
        ("test_empty_load", "== 0", "== 499", "Shipping costs 499", False),
        ("test_empty_load", "== 0", "== 499", "An empty load costs 4990", False),
        ("test_empty_load", "kiln.fee", "kiln.price", "Rename `fee` to `price` in kiln.py", True),
        ("test_empty_load", "kiln.fee", "kiln.price", "Tidy up kiln.py", False),
        ("test_cold", "from kiln", "from burner", "`heat` lives in burner.py", True),
        ("test_cold", "from kiln", "from burner", "`heat` is quicker", False),
        ("test_cold", "def test_cold():\n", "def test_cold():\n    mend()\n", "`heat(0)` gives 'off'", False),
    ],
)
def test_an_edit_that_the_task_states(test, old, new, task, expected):
    case = CaseResult("tests/test_a.py", test, "failed")
    after = PYTHON.replace(old, new)
    assert is_edited_as_asked(case, PYTHON.encode(), after.encode(), TaskText(task)) == expected


def test_a_new_wording_needs_no_inputs():
    case = CaseResult("a.test.js", "heat::refuses frost", "failed")
    after = SCRIPT.replace("too cold", "must be above zero").encode()
    assert is_edited_as_asked(case, SCRIPT.encode(), after, TaskText('The error says "must be above zero"'))
    assert not is_edited_as_asked(case, SCRIPT.encode(), after, TaskText("Reword the error"))
