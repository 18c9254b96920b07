"""Which checks `init` proposes."""

import json

import pytest

from aiox_delegate.model.errors import InputError
from aiox_delegate.project.propose_checks import propose_checks

INSTALLED = "npm pnpm bun make cargo cargo-clippy go java mvn bundle rake dotnet uv ruff mypy pyright pytest"
INSTALLED += " jest eslint mocha tsc vitest"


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
        (PYTHON | {".github/workflows/ci.yml": WORKFLOW}, ["ruff check src", "pytest"]),
        (PYTHON | {".pre-commit-config.yaml": "hooks:\n  - id: ruff-check\n"}, ["ruff check .", "pytest"]),
        ({"setup.py": "", "tests/test_a.py": ""}, ["pytest"]),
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
    assert proposed(files).commands == expected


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
    found = proposed(files)
    assert found.commands == [] and lacking in found.warnings[0].partition("install ")[2]


@pytest.mark.parametrize("name", ["package.json", "pyproject.toml", "Cargo.toml", "go.mod"])
def test_a_broken_manifest_is_named(proposed, name):
    with pytest.raises(InputError, match=name):
        proposed({name: "["})
