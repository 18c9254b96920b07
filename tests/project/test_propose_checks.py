"""Which checks `init` proposes."""

import json

import pytest

from aiox_delegate.model.errors import InputError
from aiox_delegate.project.propose_checks import propose_checks

INSTALLED = "npm pnpm bun make cargo cargo-clippy go java mvn bundle rake dotnet uv ruff mypy pyright pytest"
INSTALLED += " jest eslint mocha tsc vitest just python coverage black node"


@pytest.fixture
def proposed(tmp_path, monkeypatch):
    """Writes a project, on a machine that has only the named programs."""

    def propose(files, installed=INSTALLED):
        programs = {f"../bin/{name}": "" for name in installed.split()}
        for name, text in ({".git/HEAD": ""} | files | programs).items():
            path = (tmp_path / "project" / name).resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.delenv("VIRTUAL_ENV", raising=False)
        return propose_checks(tmp_path / "project")

    return propose


def package(manager=None, **scripts):
    return {"package.json": json.dumps({"scripts": scripts, "packageManager": manager})}


PYTHON = {"pyproject.toml": '[tool.ruff]\n[dependency-groups]\ndev = ["pytest-cov", "mypy"]'}
VENV = {f".venv/bin/{name}": "" for name in ("ruff", "mypy", "pytest")}
TYPED = '[tool.pyright]\n[tool.mypy]\n[tool.tox.env.typing]\ncommands = [["pyright", "--verifytypes", "shop"]]'
WORKFLOW = "steps:\r\n  - name: Run mypy\r\n  - run: pip install mypy\r\n  - run: ruff check src && pytest -x\r\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        (package(test="jest", lint="eslint .", typecheck="tsc"), ["npm run lint", "npm run typecheck", "npm test"]),
        (package(test='echo "Error: no test specified" && exit 1'), []),
        (package(test="jest --watch", lint="npm run tidy", tidy="eslint --fix ."), []),
        (package(**{"test": "jest --watchAll", "test:ci": "jest"}), ["npm run test:ci"]),
        (package(test="npm run lint && mocha", lint="eslint ."), ["npm test"]),
        (package(test="vitest"), ["npm test -- --run"]),
        (package(test="vitest run") | {"pnpm-lock.yaml": ""}, ["pnpm test"]),
        (package("bun@1.1.0", test="jest") | {"yarn.lock": ""}, ["bun run test"]),
        (PYTHON, ["ruff check .", "mypy .", "pytest"]),
        (PYTHON | VENV | {"uv.lock": "", "src/a.py": ""}, ["uv run ruff check .", "uv run mypy src", "uv run pytest"]),
        ({"pyproject.toml": "[tool.pytest]", "poetry.lock": "", "../bin/poetry": ""} | VENV, ["poetry run pytest"]),
        ({"pyproject.toml": TYPED}, ["pyright --verifytypes shop"]),
        (PYTHON | {".github/workflows/ci.yml": WORKFLOW}, ["ruff check src", "pytest -x"]),
        (PYTHON | {".pre-commit-config.yaml": "hooks:\n  - id: ruff-check\n"}, ["ruff check .", "pytest"]),
        ({"setup.py": "", "tests/test_a.py": ""}, ["pytest"]),
        ({"tests/test_a.py": ""}, ["pytest"]),
        ({"pom.xml": "", "core/pom.xml": ""}, ["mvn --batch-mode --offline test"]),
        ({"build.gradle.kts": "", "gradlew": ""}, ["./gradlew --offline test"]),
        ({"Gemfile": "", "Rakefile": "Rake::TestTask.new do |t|"}, ["bundle exec rake test"]),
        ({"Rakefile": "task :deploy"}, []),
        ({"My Shop.sln": "", "Tests/Tests.csproj": "Test"}, ["dotnet test 'My Shop.sln' --no-restore"]),
        (
            {"apps/my web/package.json": package(test="jest")["package.json"], "api/go.mod": "module a"},
            ["cd api && go vet ./...", "cd api && go test ./...", "cd 'apps/my web' && npm test"],
        ),
        ({"examples/one/go.mod": "module a", "starter/package.json": "{{name}}"}, []),
        ({"pyproject.toml": "[tool.pytest]\n[tool.mypy]", ".venv/bin/pytest": ""}, [".venv/bin/pytest"]),
        ({"pyproject.toml": "[project]"}, []),
        ({"setup.py": "", "test_shop.py": "", ".venv/bin/pytest": ""}, [".venv/bin/pytest"]),
        ({"setup.py": "", "shop/tests/test_price.py": "", ".venv/bin/pytest": ""}, [".venv/bin/pytest"]),
        (PYTHON | {"Makefile": "lint:\n\truff check .\n\tmypy .\ntest:\n\t$(PYTEST)\n"}, ["make lint", "make test"]),
        ({"Makefile": "lint: tidy\ntidy:\n\truff check --fix\ntest := 1\n.PHONY: test\n"}, []),
        ({"Cargo.toml": "[workspace.lints.clippy]"}, ["cargo clippy --workspace", "cargo test --workspace"]),
        ({"go.mod": "module a\n"}, ["go vet ./...", "go test ./..."]),
        (
            package(test="jest") | {"go.mod": "module a", "Makefile": "test:\n\tgo test ./a"},
            ["make test", "npm test"],
        ),
    ],
)
def test_proposed_checks(proposed, files, expected):
    assert [each.command for each in proposed(files) if not each.lacks] == expected


def workflow(*commands):
    return {".github/workflows/ci.yml": "steps:\n" + "".join(f"  - run: {command}\n" for command in commands)}


PYTEST = {"pyproject.toml": "[tool.pytest]", "tests/unit/test_a.py": "", "tests/api/test_b.py": ""}
TOX = "[testenv]\nsetenv =\n  PYTHONPATH = {toxinidir}\n"
TOX += "commands =\n  {envpython} -W error::Warning \\\n  -m pytest {posargs:tests}\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (PYTEST | workflow("python -m pytest -m 'not slow'"), ["python -m pytest -m 'not slow'"]),
        (PYTEST | {".gitlab-ci.yml": "test:\n  script:\n    - coverage run -m pytest\n"}, ["coverage run -m pytest"]),
        (PYTEST | {"tox.ini": TOX}, ["PYTHONPATH=. python -W error::Warning -m pytest tests"]),
        (PYTEST | VENV | {"uv.lock": ""} | workflow("uv run --group test pytest"), ["uv run --group test pytest"]),
        (
            {"pyproject.toml": "[tool.pytest]\n[tool.uv]\nconflicts = [[]]", "uv.lock": ""} | VENV,
            ["uv run --no-sync pytest"],
        ),
        (PYTEST | VENV | workflow("poetry run pytest -q"), [".venv/bin/pytest -q"]),
        (PYTEST | workflow("pytest tests/unit"), ["pytest tests/unit"]),
        (PYTEST | workflow("pytest tests/unit", "pytest tests/api"), ["pytest"]),
        (
            PYTEST | workflow("pytest ${{ matrix.part }}", "pytest -k old", "pytest other/tests", "pytest; rm a"),
            ["pytest"],
        ),
        (PYTEST | workflow("black --check .", "black ."), ["black --check .", "pytest"]),
        (PYTEST | workflow("ruff check .") | {"Makefile": "all:\n\tmypy .\n"}, ["ruff check .", "pytest"]),
        (PYTEST | workflow("pytest -q") | {"Makefile": "test:\n\tpytest\n"}, ["pytest -q"]),
        (
            PYTEST | workflow("make test-ci") | {"Makefile": "test:\n\tpytest\ntest-ci:\n\tpytest -q\n"},
            ["make test-ci"],
        ),
        ({"manage.py": ""} | workflow("python manage.py test --parallel"), ["python manage.py test --parallel"]),
        ({"justfile": "x := 'a'\r\n@test +FLAGS='': lint\r\n  pytest\r\nlint:\r\n  ruff check\r\n"}, ["just test"]),
        ({"Justfile": "test name:\n  pytest\nlint: (watch 'a')\nwatch *a:\n  cargo watch\n"}, []),
        (package() | {"bun.lock": "", "src/a.test.ts": ""}, ["bun test"]),
        (package() | {"bun.lock": "", "node_modules/a/a.test.ts": ""}, []),
        (package() | workflow("node --test"), ["node --test"]),
        (package(**{"test": "jest", "test:spec": "mocha"}) | workflow("npm run test:spec"), ["npm run test:spec"]),
        (package(**{"test": "jest", "test:e2e": "mocha"}) | workflow("npm run test:e2e"), ["npm test"]),
        ({"go.mod": "module a"} | workflow("go test -race ./..."), ["go test -race ./..."]),
        ({"Cargo.toml": ""} | workflow("cargo test --doc", "cargo test --all-features"), ["cargo test --all-features"]),
    ],
)
def test_the_projects_own_way_to_run_a_check_comes_first(proposed, files, expected):
    assert [each.command for each in proposed(files) if not each.lacks] == expected


@pytest.mark.parametrize(
    ("files", "lacking"),
    [
        (package("yarn@4", test="jest"), "yarn"),
        ({"package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}'}, "node_modules"),
        ({"pyproject.toml": "[tool.pytest]", "uv.lock": ""}, "pytest"),
        ({"pyproject.toml": "[tool.pytest]", ".venv/bin/python": ""}, "pytest"),
        ({"build.gradle": ""}, "gradle"),
    ],
)
def test_a_check_that_is_not_installed_is_left_out_and_named(proposed, files, lacking):
    (found,) = proposed(files)
    assert lacking in found.lacks


@pytest.mark.parametrize("name", ["package.json", "pyproject.toml", "Cargo.toml", "go.mod"])
def test_a_broken_manifest_is_named(proposed, name):
    with pytest.raises(InputError, match=name):
        proposed({name: "["})


@pytest.mark.parametrize(
    ("test", "ignored", "script", "expected"),
    [
        ("require('../lib/shop.js')", "/lib", "jest", "npm run build && npm test"),
        ("import { price } from 'shop'", "node_modules\r\nlib/\r\n", "jest", "npm run build && npm test"),
        ("require('..')", "/lib", "jest", "npm run build && npm test"),
        ("import shop from '../'", "/lib", "jest", "npm run build && npm test"),
        ("run(join(__dirname, '..', 'lib', 'cli.js'))", "/lib", "jest", "npm run build && npm test"),
        ("require('./')", "/lib", "jest", "npm test"),
        ("require('../src/shop.js')", "/lib", "jest", "npm test"),
        ("require('../lib/shop.js')", "node_modules", "jest", "npm test"),
        ("require('../lib/shop.js')", "/lib", "npm run build && jest", "npm test"),
        ("require('../lib/shop.js')", "/lib", "tsc -b && jest", "npm test"),
    ],
)
def test_tests_that_load_ignored_build_output_get_a_build_first(proposed, test, ignored, script, expected):
    manifest = {"name": "shop", "main": "./lib/shop.js", "scripts": {"build": "tsc -b", "test": script}}
    files = {"package.json": json.dumps(manifest), ".gitignore": ignored, "test/shop.js": test}
    assert [each.command for each in proposed(files)] == [expected]


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ({"build": "esbuild src/webhook.ts --outdir=lib"}, "npm run build && npm test"),
        ({"compile": "tsc"}, "npm run compile && npm test"),
        ({"prepare": "tsc"}, "npm run prepare && npm test"),
        ({"prepare": "husky && tsc"}, "npm test"),
    ],
)
def test_a_build_goes_by_several_names_and_never_installs_hooks(proposed, scripts, expected):
    manifest = {"name": "shop", "main": "lib/shop.js", "scripts": scripts | {"test": "jest"}}
    files = {"package.json": json.dumps(manifest), ".gitignore": "lib", "test/shop.js": "require('..')"}
    assert [each.command for each in proposed(files)] == [expected]
