"""Each real runner tells each test's result and the statements that ran, and runs only the files that are chosen."""

import json
import sys
from dataclasses import dataclass, replace

import pytest

from aiox_delegate.checks.probe import SuiteProbe
from support.runners import link_runners, need, place, probed, statuses, write

pytestmark = pytest.mark.slow


@dataclass(frozen=True)
class Suite:
    """`first` holds a test that passes, one that fails and one that is skipped. `second` holds one that passes."""

    command: str
    files: dict
    first: str
    second: str
    names: tuple
    code: str
    runs: str
    never_runs: str
    needs: tuple = ()


PRICE_PY = 'def price(count):\n    """Cents."""\n    if count < 0: raise ValueError(count)\n    return count * 5\n'
UNITTEST = """\
import unittest
from shop.price import price

class Price(unittest.TestCase):
    def test_good(self):
        self.assertEqual(price(1), 5)
    def test_bad(self):
        for count in (0, 2):
            with self.subTest(count):
                self.assertTrue(price(count) != 10, "expected 77")
    @unittest.skip("later")
    def test_later(self):
        pass
"""
PYTHON = Suite(
    "python -m pytest -q -p no:cacheprovider",
    {
        "shop/__init__.py": "",
        "shop/price.py": PRICE_PY,
        "tests/test_a.py": UNITTEST,
        "tests/test_b.py": "import unittest\nclass Other(unittest.TestCase):\n    def test_it(self): pass\n",
        "Makefile": "test:\n\tpython -m pytest -q\n",
    },
    "tests/test_a.py",
    "tests/test_b.py",
    ("Price::test_good", "Price::test_bad", "Price::test_later", "Other::test_it"),
    "shop/price.py",
    "return count",
    "raise ValueError",
)
PRICE_JS = "function price(count) {\n  if (count < 0) throw new Error('no');\n  return count * 5;\n}\n"
TYPES = "interface Unused {\n  count: number;\n}\n\n"
SPEC = """
describe('price', () => {
  it('good', () => assert.equal(price(1), 5));
  it('bad', () => assert.ok(price(2) === 77, 'expected 77'));
  it.skip('later', () => {});
});
"""


def javascript(command, head="", suffix="js", is_module=False, needs=()):
    if is_module:
        imports = f"import assert from 'node:assert';\nimport {{ price }} from '../src/price.{suffix}';\n"
        code = "export " + PRICE_JS
    else:
        imports = "const assert = require('node:assert');\nconst { price } = require('../src/price');\n"
        code = PRICE_JS + "module.exports = { price };\n"
    if suffix == "ts":
        code = TYPES + code.replace("(count) {", "(count: number): number {")
    first, second, source = f"test/a.test.{suffix}", f"test/b.test.{suffix}", f"src/price.{suffix}"
    files = {
        "package.json": f'{{"scripts": {{"test": "{command}"}}}}',
        source: code,
        first: head + imports + SPEC,
        second: head + "it('other', () => {});\n",
    }
    names = ("price::good", "price::bad", "price::later", "other")
    return Suite(command, files, first, second, names, source, "return count", "throw new", ("node", *needs))


NODE = javascript("node --test", "const { describe, it } = require('node:test');\n")
NODE_IMPORT = "import { describe, it } from 'node:test';\n"
VITEST = javascript("vitest run", "import { describe, it } from 'vitest';\n", "ts", True, ["vitest"])
JEST = javascript("jest", needs=["jest"])
BUN = javascript("bun test", "import { describe, it } from 'bun:test';\n", "ts", True, ["bun"])
BUN.files[BUN.code] = BUN.files[BUN.code].replace("0) throw", "0)\n    throw")  # Its report knows only lines.
AVA_HEAD = "import test from 'ava';\nconst it = test;\n"
AVA = replace(javascript("ava", AVA_HEAD, "mjs", True, ["ava"]), names=("good", "bad", "later", "other"))
AVA.files[AVA.first] = f"""{AVA_HEAD}import {{ price }} from '../src/price.mjs';
test('good', (t) => t.is(price(1), 5));
test('bad', (t) => t.is(price(2), 77, 'expected 77'));
test.skip('later', () => {{}});
"""
AVA.files[AVA.second] = AVA_HEAD + "test('other', (t) => t.pass());\n"
GO = Suite(
    "go test ./...",
    {
        "go.mod": "module example.invalid/shop\n\ngo 1.18\n",
        "price/price.go": "package price\n\nfunc Of(n int) int {\n"
        '\tif n < 0 {\n\t\tpanic("no")\n\t}\n\treturn n * 5\n}\n',
        "price/a_test.go": 'package price\n\nimport "testing"\n\nfunc TestGood(t *testing.T) { Of(1) }\n'
        'func TestBad(t *testing.T) { t.Error("expected 77") }\nfunc TestLater(t *testing.T) { t.Skip() }\n',
        "price/b_test.go": 'package price\n\nimport "testing"\n\nfunc TestOther(t *testing.T) {}\n',
    },
    "price/a_test.go",
    "price/b_test.go",
    ("TestGood", "TestBad", "TestLater", "TestOther"),
    "price/price.go",
    "return n",
    "panic",
    ("go",),
)
SUITES = {
    "pytest": PYTHON,
    "pytest behind make": replace(PYTHON, command="make test", needs=("make",)),
    "pytest-xdist": replace(PYTHON, command="python -m pytest -q -n 1"),
    "unittest": replace(PYTHON, command="python -m unittest discover tests"),
    "node behind npm": replace(NODE, command="npm test"),
    "node with a reporter": javascript("node --test --test-reporter=dot", NODE_IMPORT, "mjs", True),
    "node with tsx": javascript("tsx --test test/*.ts", NODE_IMPORT, "ts", True, ["tsx"]),
    "mocha": javascript("mocha", needs=["mocha"]),
    "jest": JEST,
    "jest with workers": replace(JEST, command="jest --maxWorkers=2 --workerIdleMemoryLimit=2GB"),
    "vitest": VITEST,
    "vitest with threads": replace(VITEST, command="vitest run --pool=threads"),
    "vitest with coverage": replace(VITEST, command="vitest run --coverage"),
    "bun": BUN,
    "ava": AVA,
    "ava with processes": replace(AVA, command="ava --no-worker-threads"),
    "go": GO,
}


def set_up(root, suite):
    need(*suite.needs)
    write(root, suite.files)
    link_runners(root)


@pytest.mark.parametrize("name", SUITES)
def test_results_and_statements(tmp_path, name):
    suite = SUITES[name]
    set_up(tmp_path, suite)
    ran, missed = (place(suite.files, suite.code, text) for text in (suite.runs, suite.never_runs))
    result = probed(tmp_path, suite.command, SuiteProbe(statements=(ran, missed)))
    good, bad, later, other = suite.names
    assert statuses(result) == {
        f"{suite.first}::{good}": "passed",
        f"{suite.first}::{bad}": "failed",
        f"{suite.first}::{later}": "skipped",
        f"{suite.second}::{other}": "passed",
    }, result.tail
    assert result.exit_code != 0
    assert ["expected 77" in case.message for case in result.suite.cases if case.status == "failed"] == [True]
    assert (result.suite.ran, result.suite.missed) == ((ran,), (missed,))


@pytest.mark.parametrize("name", ["pytest", "unittest", "node behind npm", "mocha", "jest", "vitest", "ava", "go"])
def test_only_the_chosen_file_runs(tmp_path, name):
    suite = SUITES[name]
    set_up(tmp_path, suite)
    probe = SuiteProbe(only=(suite.second,), only_go_tests=("TestOther",), is_trial=True)
    result = probed(tmp_path, suite.command, probe)
    assert (statuses(result), result.exit_code) == ({f"{suite.second}::{suite.names[3]}": "passed"}, 0), result.tail


@pytest.mark.parametrize("name", ["pytest", "unittest", "node with a reporter", "jest", "vitest", "bun", "ava"])
def test_a_file_that_cannot_load_fails_alone(tmp_path, name):
    suite = SUITES[name]
    set_up(tmp_path, suite)
    (tmp_path / suite.code).unlink()
    result = probed(tmp_path, suite.command, SuiteProbe(is_trial=True))
    assert statuses(result) == {suite.first: "failed", f"{suite.second}::{suite.names[3]}": "passed"}, result.tail


def test_cargo_names_its_tests_even_when_quiet(tmp_path):
    need("cargo")
    tests = '#[test] fn good() {}\n#[test] #[ignore] fn later() {}\n#[test] fn bad() { panic!("expected 77") }\n'
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    inline = "#[cfg(test)]\nmod tests { #[test] fn inner() {} }\n"
    write(tmp_path, {"Cargo.toml": manifest, "src/lib.rs": "mod tax;\n", "src/tax.rs": inline, "tests/a.rs": tests})
    result = probed(tmp_path, "cargo test -q --offline", SuiteProbe())
    assert statuses(result) == {
        "src/tax.rs::tax::tests::inner": "passed",
        "tests/a.rs::good": "passed",
        "tests/a.rs::later": "skipped",
        "tests/a.rs::bad": "failed",
    }, result.tail
    assert result.exit_code == 101
    assert any("expected 77" in case.message for case in result.suite.cases)


def test_pytest_still_reports_when_the_command_sets_its_own_path(tmp_path):
    write(tmp_path, PYTHON.files)
    result = probed(tmp_path, "PYTHONPATH=. pytest -q", SuiteProbe())
    assert statuses(result)["tests/test_a.py::Price::test_good"] == "passed"


def test_a_runner_that_a_test_starts_is_not_reported(tmp_path):
    inner = "subprocess.run([sys.executable, '-m', 'pytest', 'inner.py'])"
    outer = f"import subprocess, sys\ndef test_outer():\n    assert {inner}.returncode == 1\n"
    write(tmp_path, {"test_outer.py": outer, "inner.py": "def test_inner():\n    assert False\n"})
    assert statuses(probed(tmp_path, "pytest -q", SuiteProbe())) == {"test_outer.py::test_outer": "passed"}


def test_the_projects_own_sitecustomize_still_runs(tmp_path, monkeypatch):
    write(tmp_path, {"site/sitecustomize.py": "print('customised')\n"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert probed(tmp_path, "python -c pass", SuiteProbe()).tail == "customised\n"


SCRIPTS = {
    "shop/main.py": PRICE_PY + "price(1)\n",
    "shop/unused.py": "value = 1\n",
    "tools/release.py": "value = 1\n",
    "shop/main.js": PRICE_JS + "price(1);\n",
}


def test_a_script_is_measured_and_so_is_a_neighbour_that_never_loads(tmp_path):
    write(tmp_path, SCRIPTS)
    ran, missed = (place(SCRIPTS, "shop/main.py", text) for text in ("return count", "def price"))
    unused, elsewhere = (place(SCRIPTS, path, "value") for path in ("shop/unused.py", "tools/release.py"))
    suite = probed(tmp_path, "python shop/main.py", SuiteProbe(statements=(ran, missed, unused, elsewhere))).suite
    assert (suite.ran, suite.missed) == ((ran, missed), (unused,))


@pytest.mark.parametrize(
    ("path", "never_runs", "command"),
    [
        (
            "shop/main.py",
            "raise",
            f"""python -c "import shop.main, subprocess; subprocess.run(['{sys.executable}', '-V'], env={{}})" """,
        ),
        (
            "shop/main.js",
            "throw",
            """node -e "require('./shop/main'); child_process.spawnSync(process.execPath, ['-v'], {env: {}})" """,
        ),
        ("shop/main.js", "throw", """node shop/main.js; node -e "process.kill(process.pid, 'SIGKILL')" """),
    ],
    ids=["python without the probe", "node without the probe", "node killed"],
)
def test_nothing_is_called_unrun_when_a_process_went_unwatched(tmp_path, path, never_runs, command):
    need(command.split()[0])
    write(tmp_path, SCRIPTS)
    ran, unknown = (place(SCRIPTS, path, text) for text in ("return count", never_runs))
    suite = probed(tmp_path, command, SuiteProbe(statements=(ran, unknown))).suite
    assert (suite.ran, suite.missed) == ((ran,), ())


def test_mocha_loads_only_the_chosen_file_and_those_that_serve_it(tmp_path):
    need("mocha")
    link_runners(tmp_path)
    files = {
        "test/chosen.js": "it('sees its helpers', () => require('assert').equal(rate + global.ready, 6));\n",
        "test/globals.js": "global.rate = 5;\nit('sets a rate', () => {});\n",
        "test/hooks.js": "before(() => Object.assign(global, { ready: 1 }));\nit('gets ready', () => {});\n",
        "test/other.js": "describe('other', () => {\n  console.log('other was loaded');\n});\n",
    }
    write(tmp_path, files)
    result = probed(tmp_path, "mocha", SuiteProbe(only=("test/chosen.js",), is_trial=True))
    assert statuses(result) == {"test/chosen.js::sees its helpers": "passed"}
    assert "other was loaded" not in result.tail


@pytest.mark.parametrize(
    ("scripts", "is_built"),
    [
        ({"lint": "eslint ."}, False),
        ({"lint": "eslint . && touch built"}, True),
        ({"lint": "eslint .", "prelint": "touch built"}, True),
    ],
)
def test_a_run_of_chosen_tests_skips_a_linter_and_nothing_else(tmp_path, scripts, is_built):
    need("npm")
    linter = "node_modules/.bin/eslint"
    write(tmp_path, {"package.json": json.dumps({"scripts": scripts}), linter: "#!/usr/bin/env node\nthrow 'lint';"})
    (tmp_path / linter).chmod(0o755)
    assert probed(tmp_path, "npm run lint", SuiteProbe()).exit_code == 1
    (tmp_path / "built").unlink(missing_ok=True)
    assert probed(tmp_path, "npm run lint", SuiteProbe(only=("test/a.js",))).exit_code == 0
    assert (tmp_path / "built").exists() == is_built


@pytest.mark.parametrize("name", ["pytest", "unittest", "mocha", "jest", "vitest", "ava", "go"])
def test_a_run_that_one_failure_settles_still_reports_it(tmp_path, name):
    suite = SUITES[name]
    set_up(tmp_path, suite)
    result = probed(tmp_path, suite.command, SuiteProbe(is_trial=True, stops_at_failure=True))
    assert result.exit_code and "expected 77" in result.tail, result.tail
    assert result.suite.heard_a_runner
    if name in ("pytest", "unittest"):  # The others run their files in another order, or side by side.
        assert f"{suite.second}::{suite.names[3]}" not in statuses(result)
