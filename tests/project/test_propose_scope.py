"""The default scope: what `init` proposes, and what stays out of it wherever it lies."""

import pytest

from aiox_delegate.model.scope import Scope, anchor, steers
from aiox_delegate.project.propose_scope import companions, default_scope
from support.project import EDIT

TASK = ("codex", "-t", "weigh", "-p", "Weigh parcels", "--criterion", "They are weighed", "--foreground")
STEERING = """.github/workflows/ci.yml shop/.github/actions/a/action.yml .gitlab-ci.yml ci/test.sh shop/Jenkinsfile
shop/.husky/pre-commit shop/hooks/pre-push shop/.pre-commit-config.yaml shop/lefthook.yml shop/AGENTS.md CLAUDE.md
docs/CLAUDE.local.md shop/.claude/settings.json shop/.cursor/rules/a.mdc shop/.cursorrules shop/.mcp.json noxfile.py
tests/pytest.ini tests/.coveragerc shop/vitest.config.ts shop/jest.config.base.js shop/.cargo/config.toml shop/.rspec
shop/ruff.toml shop/.eslintrc.json shop/.eslintignore shop/eslint.config.mjs shop/tsconfig.build.json shop/.prettierrc
shop/.golangci.yml shop/.stylelintrc.json shop/clippy.toml""".split()
ORDINARY = """shop/hooks/useCart.ts shop/ci/client.py docs/agents.md docs/claude.md shop/rules/tax.py tests/conftest.py
shop/pre-commit.py shop/package.json shop/.gitignore shop/config.ts shop/eslint.ts shop/backlog/a.py
docs/simple-git-hooks.md""".split()


def allows(files, path, history=()):
    scope = Scope(allowed=anchor(default_scope(files.split(), history)), explicit=())
    return scope.objection(path) is None


@pytest.mark.parametrize(
    ("files", "allowed", "refused"),
    [
        (
            "src/a.py setup.py pyproject.toml uv.lock README.rst requirements-dev.txt .env.example LICENSE Makefile",
            "src/b.py new.py pyproject.toml uv.lock README.rst NEWS.md requirements-dev.txt .env.example .gitignore",
            "LICENSE Makefile .env poetry.lock elsewhere/a.py",
        ),
        ("package.json index.js dist/a.js public/a.png", "dist/b.js public/b.png package-lock.json", "yarn.lock"),
        ("package.json pnpm-lock.yaml packages/a/a.ts", "packages/b/package.json pnpm-lock.yaml", "package-lock.json"),
        (
            "go.mod main.go vendor/a/a.go deploy/a.tf scripts/a.sh",
            "go.sum b.go",
            "vendor/a/a.go deploy/a.tf scripts/a.sh",
        ),
        ("Cargo.toml src/main.rs .vscode/tasks.json", "Cargo.lock tests/a.rs docs/a.md", ".vscode/tasks.json"),
    ],
)
def test_the_default_scope_holds_what_a_feature_touches(files, allowed, refused):
    assert [path for path in allowed.split() if not allows(files, path)] == []
    assert [path for path in refused.split() if allows(files, path)] == []


def test_history_adds_what_features_touch_again_and_again():
    files = "src/a.js action.yml scripts/a.sh deploy/a.tf Dockerfile .github/workflows/a.yml tsconfig.json"
    feature = ("Add an input", ["src/a.js", "action.yml", "scripts/a.sh", ".github/workflows/a.yml", "tsconfig.json"])
    chore = ("chore: move to a new host", ["src/a.js", "deploy/a.tf"])
    history = [feature, feature, chore, chore, ("Add a font", ["src/a.js", "Dockerfile"])]
    assert [path for path in files.split() if allows(files, path, history)] == files.split()[:3]
    assert not any(steers(pattern) for pattern in default_scope(files.split(), history))


def test_init_reads_the_history_of_its_own_folder(project):
    for number in "12":
        project.commit({"web app/src/a.js": number, "web app/action.yml": number, "web app/Dockerfile": "FROM x"})
    scope = project.delegate("init", "-d", "web app", "--json").json["scope"]
    assert "action.yml" in scope and "Dockerfile" not in scope


def test_what_steers_the_work_is_known_by_name_at_any_depth():
    assert [path for path in STEERING if not steers(path)] == []
    assert [path for path in ORDINARY if steers(path)] == []
    assert steers("docs/agents.md", caseless=True)


def writing(paths):
    return "; ".join([EDIT, *(f"mkdir -p $(dirname {path}); echo '# x' >> {path}" for path in paths)])


def refused(project, run):
    return {each["path"] for each in project.review(run).json["findings"] if each["rule"] == "outside-scope"}


def test_no_default_scope_reaches_what_steers_the_work(project):
    project.sh("ln -s billing/rules.md GEMINI.md; echo Rules > billing/rules.md")
    project.configure("scope:\n  default: ['**']\n")
    steering = [*STEERING, "docs/stories/9.9.story.md", "billing/rules.md"]
    project.script(writing(steering + ORDINARY))
    assert refused(project, project.delegate(*TASK)["RUN_DIR"]) == set(steering)
    assert "instructions for agents" in project.calls[0].prompt


def test_a_task_or_a_setting_that_names_such_a_file_may_change_it(project):
    project.configure("scope:\n  default: [shop/**, .github/workflows]\n  always: [docs/**, ruff.toml]\n")
    project.script(
        writing([".github/workflows/a.yml", "ruff.toml", "shop/AGENTS.md", "shop/.flake8", "docs/AGENTS.md"])
    )
    first = project.delegate(*TASK)["RUN_DIR"]
    assert refused(project, first) == {"shop/AGENTS.md", "shop/.flake8", "docs/AGENTS.md"}
    project.script("true")
    second = project.delegate("iterate", first, "--allow", "shop/.flake8", "--foreground")["RUN_DIR"]
    assert refused(project, second) == {"shop/AGENTS.md", "docs/AGENTS.md"}


def test_a_task_with_a_scope_of_its_own_keeps_all_of_it(project):
    assert refused(project, project.run(writing(["shop/AGENTS.md"]))) == set()


def test_reading_a_story_again_does_not_widen_the_default_scope(project):
    project.configure("scope:\n  default: [shop/**]\n")
    project.script(writing(["shop/AGENTS.md"]), "true")
    first = project.delegate("codex", "-s", "stories/4.1.story.md", "--foreground")["RUN_DIR"]
    project.sh("sed -i 's/never negative/never below zero/' stories/4.1.story.md")
    assert refused(project, project.delegate("iterate", first, "-p", "Again", "--foreground")["RUN_DIR"]) == {
        "shop/AGENTS.md"
    }


@pytest.mark.parametrize(
    ("path", "before", "after", "is_doubt"),
    [
        ("package.json", "{}", '{"lint-staged": {}}', True),
        ("package.json", '{"jest": {}}', '{"jest": {}, "version": "2"}', False),
        ("shop/pyproject.toml", "", "[tool.ruff.lint]", True),
        ("pyproject.toml", "[tool.ruff]", "[tool.ruff]\n[tool.hatch]", False),
        ("setup.cfg", "[tool:pytest]", "[tool:pytest]\naddopts = -x", True),
    ],
)
def test_tools_settings_in_a_manifest_are_a_doubt_under_the_default_scope(project, path, before, after, is_doubt):
    project.write({path: before})
    project.configure("scope:\n  default: ['**']\n")
    project.script(f"echo '{after}' > {path}", "true")
    run = project.delegate(*TASK)["RUN_DIR"]
    assert project.review(run).items["scope"] == ("open" if is_doubt else "pass")
    named = project.delegate("iterate", run, "--allow", path, "--foreground")["RUN_DIR"]
    assert project.review(named).items["scope"] == "pass"


def test_companions():
    files = ["CHANGELOG.md", "README.md", "docs/news.md", ".changeset/config.json"]
    assert companions(files) == ["CHANGELOG.md", ".changeset/*.md"]
