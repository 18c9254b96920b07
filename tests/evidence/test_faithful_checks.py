"""A check exits the same way sealed as in the user's terminal, with each ecosystem's coverage tool on."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from aiox_delegate.checks.trial import CheckTrial
from aiox_delegate.model.config import Config
from aiox_delegate.system.git.runner import Git
from support.runners import NODE_MODULES, SEARCH_PATH, need, write

pytestmark = pytest.mark.slow

# In each project LIMIT stands for a number. The tests cover all of the code with 5, and leave a branch unrun with 50.
PYTHON = {
    "price.py": "def price(count):\n    if count > LIMIT:\n        return 0\n    return count\n",
    "test_price.py": "import subprocess, sys, unittest\nfrom price import price\n\nclass Price(unittest.TestCase):\n"
    "    def test_it(self):\n        subprocess.run([sys.executable, '-c', 'pass'])\n"
    "        self.assertEqual(price(1), 1)\n        self.assertGreater(price(9), -1)\n",
}
PRICE = "function price(count) {\n  if (count > LIMIT) {\n    count = 0;\n  }\n  return count;\n}\n"
GO_FILES = {
    "go.mod": "module example.invalid/shop\n\ngo 1.18\n",
    "price.go": "package shop\n\nfunc Of(n int) int {\n\tif n > LIMIT {\n\t\treturn 0\n\t}\n\treturn n\n}\n",
    "price_test.go": 'package shop\n\nimport "testing"\n\nfunc TestOf(t *testing.T) { Of(1); Of(9) }\n',
}
RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": '#[test]\nfn limit() { assert_eq!(std::env::var("MOST").unwrap_or("5".into()), "LIMIT") }\n',
}
OWN_RUNNER = {
    ".cargo/config.toml": "[target.'cfg(unix)']\nrunner = 'env OWN=5'\n",
    "src/lib.rs": '#[test]\nfn limit() { assert_eq!(std::env::var("OWN").unwrap(), "LIMIT") }\n',
}
VITEST_SETTINGS = {
    "reporters": ["default", ["junit", {"outputFile": "junit.xml"}]],
    "coverage": {"include": ["src"], "thresholds": {"lines": 100}},
}
IMPORT_HOOK = """\
import sys
from importlib.machinery import PathFinder, SourceFileLoader

class Loader(SourceFileLoader):
    def source_to_code(self, data, path):
        return compile(data + b"assert price(9) == 0\\n", path, "exec")

class Finder:
    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name, path) if name == "price" else None
        if spec:
            spec.loader = Loader(name, spec.origin)
        return spec

sys.dont_write_bytecode = True
sys.meta_path.insert(0, Finder())
"""


def javascript(head, run="() => { price(1); price(9); }"):
    test = f"{head}\nimport {{ price }} from '../src/price.js';\ntest('it', {run});\n"
    return {"package.json": '{"type": "module"}', "src/price.js": f"export {PRICE}", "test/a.test.js": test}


NODE_TEST = javascript("import { test } from 'node:test';")
JEST = {
    "package.json": json.dumps({"jest": {"coverageThreshold": {"global": {"lines": 100}}}}),
    "src/price.js": PRICE + "module.exports = price;\n",
    "test/a.test.js": "test('it', () => { require('../src/price')(9); });\n",
}
PROJECTS = {
    "pytest under coverage": ("coverage run -m pytest -q && coverage report --fail-under=100", PYTHON),
    "pytest-cov": ("python -m pytest -q --cov --cov-fail-under=100", PYTHON),
    "pytest with an import hook": ("python -m pytest -q", PYTHON | {"conftest.py": IMPORT_HOOK}),
    "unittest": ("coverage run -m unittest && coverage report --fail-under=100", PYTHON),
    "node under c8": ("c8 --check-coverage --lines 100 node --test", NODE_TEST),
    "node's own coverage": ("node --test --experimental-test-coverage | grep 'all files *| 100.00'", NODE_TEST),
    "mocha": ("c8 --check-coverage --lines 100 mocha", javascript("const test = it;")),
    "ava": (
        "c8 --check-coverage --lines 100 ava",
        javascript("import test from 'ava';", "(t) => t.true(price(9) >= 0)"),
    ),
    "jest": ("jest --coverage", JEST),
    "vitest": (
        "vitest run --coverage && test -s junit.xml",
        javascript("import { test } from 'vitest';")
        | {"vitest.config.js": f"export default {{ test: {json.dumps(VITEST_SETTINGS)} }};\n"},
    ),
    "bun": (
        "bun test --coverage",
        javascript("import { test } from 'bun:test';") | {"bunfig.toml": "[test]\ncoverageThreshold = 1.0\n"},
    ),
    "go": ("go test -coverprofile=c.out ./... && go tool cover -func=c.out | grep 'total.*100.0'", GO_FILES),
    "cargo": ("cargo test --offline", RUST),
    "cargo with a runner": ("cargo test --offline", RUST | OWN_RUNNER),
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", SEARCH_PATH)
    monkeypatch.setenv("GOENV", str(tmp_path / "go-settings"))
    folder = tmp_path.resolve() / "shop"
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


def sealed_and_plain(root, command, files):
    write(root, files | {".gitignore": "node_modules\n"})
    if "package.json" in files:
        subprocess.run(["mkdir", root / "node_modules"], check=True)
        for name in os.listdir(NODE_MODULES):
            (root / "node_modules" / name).symlink_to(Path(NODE_MODULES, name).resolve())
    [tried] = CheckTrial(Git.discover(root), root, Config()).run([command])
    plain = subprocess.run(["sh", "-c", command], cwd=root, capture_output=True, text=True)
    assert tried.result.exit_code == plain.returncode, (tried.result.tail, plain.stdout, plain.stderr)
    return tried.result


@pytest.mark.parametrize("limit", ["5", "50"], ids=["passing", "failing"])
@pytest.mark.parametrize("name", PROJECTS)
def test_sealed_and_plain_agree(root, name, limit):
    command, files = PROJECTS[name]
    need(command.split()[0], *(["c8"] if "package.json" in files else []))
    result = sealed_and_plain(root, command, {path: text.replace("LIMIT", limit) for path, text in files.items()})
    assert (result.exit_code == 0) == (limit == "5"), result.tail
    if limit == "5" and name != "cargo with a runner":
        assert [case.status for case in result.cases] == ["passed"]
        assert len(list(Path(result.log).parent.iterdir())) == 1, "it passed only without the probe"


def test_flags_from_go_env_are_kept_and_no_makefile_sees_ours(root):
    need("go")
    subprocess.run(["go", "env", "-w", "GOFLAGS=-tags=unit"], check=True)
    tagged = '//go:build unit\n\npackage shop\n\nimport "testing"\n\nfunc TestUnit(t *testing.T) { t.Fail() }\n'
    files = {"go.mod": GO_FILES["go.mod"], "shop.go": "package shop\n", "unit_test.go": tagged}
    result = sealed_and_plain(root, "go build $GOFLAGS ./... && go test ./...", files)
    assert result.failing_tests == ("unit_test.go::TestUnit",)
