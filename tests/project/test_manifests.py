import json

import pytest

from aiox_delegate.model.errors import InputError
from aiox_delegate.project.propose_checks import is_manifest, new_dependencies, propose_checks

MAVEN = "<dependency><groupId>org.a</groupId><artifactId>{}</artifactId></dependency>"


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("web/package.json", '{"dependencies": {"a": "1"}}', '{"devDependencies": {"a": "2", "@b/c": "1"}}', ["@b/c"]),
        (
            "pyproject.toml",
            '[project]\ndependencies = ["Py_Yaml>=5"]',
            '[project]\ndependencies = ["py-yaml[c]>=6"]\n[dependency-groups]\ndev = ["b", {include-group = "x"}]',
            ["b"],
        ),
        ("pyproject.toml", "", '[tool.poetry.dependencies]\npython = "3"\nb = "1"', ["b"]),
        ("requirements-dev.txt", "a==1\n", "# c\n-r base.txt\na==2 \\\n  --hash=x\nb ; os_name\n./local\n", ["b"]),
        ("requirements/ci.txt", "", "-e git+https://u:p@a.test/b.git\n", ["git+https://a.test/b.git"]),
        ("Cargo.toml", '[dependencies]\na = "1"', '[target.x.dependencies]\na = "2"\nc = {package = "b"}', ["b"]),
        (
            "go.mod",
            "require a.io/a v1\n",
            "require (\n\ta.io/a v2\n\tb.io/b v1 // c\n)\nexclude c.io/c v1\n",
            ["b.io/b"],
        ),
        (
            "pom.xml",
            f"<p>{MAVEN.format('a')}</p>",
            f'<p xmlns="m">{MAVEN.format("a")}{MAVEN.format("b")}</p>',
            ["org.a:b"],
        ),
        ("build.gradle.kts", "api('a:a:1')", 'api("a:a:2")\ntestImplementation("a:b:1")\n// api("a:c")', ["a:b"]),
        ("package.json", "{}", "{", []),
        ("package.json", "{}", '{"dependencies": 3}', []),
    ],
)
def test_new_dependencies(path, before, after, expected):
    assert is_manifest(path)
    assert new_dependencies(path, before.encode(), after.encode()) == expected
    assert new_dependencies(path, before.encode(), ("\ufeff" + after.replace("\n", "\r\n")).encode()) == expected


def test_absent_and_unknown_files():
    assert new_dependencies("requirements.txt", None, b"a\n") == ["a"]
    assert new_dependencies("requirements.txt", b"a\n", None) == []
    assert not is_manifest("notes.txt")


def package(manager=None, **scripts):
    return {"package.json": json.dumps({"scripts": scripts, "packageManager": manager})}


PYTHON = {"pyproject.toml": '[tool.ruff]\n[dependency-groups]\ndev = ["pytest-cov", "mypy"]'}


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
        (PYTHON | {"uv.lock": "", "src/a.py": ""}, ["uv run ruff check .", "uv run mypy src", "uv run pytest"]),
        ({"pyproject.toml": "[tool.pytest]", "poetry.lock": ""}, ["poetry run pytest"]),
        ({"pyproject.toml": "[tool.pytest]\n[tool.mypy]", ".venv/bin/pytest": ""}, [".venv/bin/pytest"]),
        ({"pyproject.toml": "[project]"}, []),
        (PYTHON | {"Makefile": "lint:\n\truff check .\n\tmypy .\ntest:\n\t$(PYTEST)\n"}, ["make lint", "make test"]),
        ({"Makefile": "lint: tidy\ntidy:\n\truff check --fix\ntest := 1\n.PHONY: test\n"}, []),
        ({"Cargo.toml": "[workspace.lints.clippy]"}, ["cargo clippy --workspace", "cargo test --workspace"]),
        ({"go.mod": "module a\n"}, ["go vet ./...", "go test ./..."]),
        (
            package(test="jest") | {"go.mod": "module a", "Makefile": "test:\n\tgo test ./a"},
            ["go vet ./...", "make test", "npm test"],
        ),
    ],
)
def test_proposed_checks(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert propose_checks(tmp_path) == expected


@pytest.mark.parametrize("name", ["package.json", "pyproject.toml", "Cargo.toml", "go.mod"])
def test_a_broken_manifest_is_named(tmp_path, name):
    (tmp_path / name).write_text("[")
    with pytest.raises(InputError, match=name):
        propose_checks(tmp_path)
