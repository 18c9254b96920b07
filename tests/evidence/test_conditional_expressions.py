"""Under real runners, each side of a conditional expression counts as run or unrun by itself."""

import pytest

from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.verdict.evidence.changed_coverage import Coverage, changed_statements, never_run
from support.runners import link_runners, need, probed, write

pytestmark = pytest.mark.slow

PYTHON = "def price(count):\n    return (\n        count - 5\n        if count < 9\n        else count * 4\n    )\n"
SCRIPT = "function price(count) {\n  return count < 9\n    ? count - 5\n    // In bulk.\n    : count * 4;\n}\n"
COMMON_JS = SCRIPT + "module.exports = price;\n"
JS_TEST = "const price = require('./price');\ntest('price', () => { CHECKS });\n"
TS_TEST = "import { test } from 'vitest';\nimport price from './price';\ntest('price', () => { CHECKS });\n"
RUNNERS = {
    "pytest": ("price.py", PYTHON, "test_price.py", "from price import price\ndef test_price(): CHECKS\n"),
    "node --test": ("price.js", COMMON_JS, "price.test.js", "const test = require('node:test');\n" + JS_TEST),
    "jest": ("price.js", COMMON_JS, "price.test.js", JS_TEST),
    "vitest run": ("price.ts", "export default " + SCRIPT, "price.test.ts", TS_TEST),
}


def unrun(root, command, checks, code=None):
    need(command.split()[0])
    path, usual_code, test_path, test = RUNNERS[command]
    code = code or usual_code
    write(root, {"package.json": "{}", path: code, test_path: test.replace("CHECKS", checks)})
    link_runners(root)
    statements = changed_statements([(path, None, code.encode())])
    result = probed(root, command, SuiteProbe(statements=tuple(statements)))
    assert result.exit_code == 0, result.tail
    assert result.suite.ran
    coverage = Coverage(frozenset(result.suite.ran), frozenset(result.suite.missed))
    return [finding.message for finding in never_run(statements, coverage)]


@pytest.mark.parametrize("command", RUNNERS)
def test_a_side_that_no_test_takes_is_named(tmp_path, command):
    assert unrun(tmp_path, command, "price(5)") == ["no test runs 1 changed statement, on line 5"]


@pytest.mark.parametrize("command", RUNNERS)
def test_sides_that_both_run_are_no_finding(tmp_path, command):
    assert unrun(tmp_path, command, "price(5); price(10)") == []


def test_a_watched_side_keeps_its_value(tmp_path):
    assert unrun(tmp_path, "pytest", "assert (price(5), price(10)) == (0, 40)") == []


def test_a_side_after_a_wide_character_is_not_called_unrun(tmp_path):
    code = "def price(count):\n    return '€' * count if count < 9 else '€€' + f'{count}'\n"
    assert unrun(tmp_path, "pytest", "price(5); price(10)", code) == []


def test_an_unrun_line_counts_once(tmp_path):
    code = "def price(count):\n    return count\ndef other(count):\n    return count * 5 if count else count - 1\n"
    assert unrun(tmp_path, "pytest", "price(5)", code) == ["no test runs 1 changed statement, on line 4"]
