import pytest

from aiox_delegate.model.errors import InputError
from aiox_delegate.project import load_config


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def loading(files, workdir="."):
        for name, text in files.items():
            (tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "repo" / name).write_bytes(text.encode())
        return load_config.load((tmp_path / "repo" / workdir).resolve(), tmp_path / "repo")

    return loading


def test_delegation_is_off_until_a_file_turns_it_on(load):
    assert not load({}).config.external_executors.enabled
    assert not load({".aiox/config.yaml": "dev: {execution_mode: delegate}"}).config.external_executors.enabled


def test_later_layers_win_key_by_key(load):
    project = load(
        {
            ".aiox-core/core-config.yaml": "dev: {delegate_to: gemini}\nunrelated: 1",
            ".aiox-core/framework-config.yaml": "dev: {delegate_to: codex}\nexternal_executors: {enabled: no}",
            ".aiox-core/project-config.yaml": "external_executors: {enabled: true, run_dir: a, unknown: 1}",
            ".aiox-core/local-config.yaml": "external_executors: {run_dir: b, default_sandbox: read-only}",
            "../home/.aiox/user-config.yaml": "external_executors: {run_dir: c}",
            ".aiox/config.yaml": "external_executors: {default_sandbox: full-auto}\nreview:\n",
        }
    )
    executors = project.config.external_executors
    assert (executors.enabled, executors.run_dir, executors.default_sandbox) == (True, "c", "full-auto")
    assert project.config.dev.delegate_to == "codex"
    assert project.sources["external_executors.enabled"].name == "project-config.yaml"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        "---\n# mine\n{}".format,
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("read-only", "Read-Only"),
    ],
)
def test_a_file_saved_another_way_reads_the_same(load, save):
    text = "external_executors:\n  enabled: true\n  default_sandbox: read-only\nreview:\n  checks:\n    - make test\n"
    assert load({".aiox/config.yaml": save(text)}).config == load({".aiox/config.yaml": text}).config


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("reveiw: {}", "did you mean review?"),
        ("review: {cheks: []}", "did you mean review.checks?"),
        ("external_executors: {Enabled: true}", "did you mean external_executors.enabled?"),
        ("enabled: true", "did you mean external_executors.enabled?"),
        ("dev: {checks: [x]}", "did you mean review.checks?"),
        ("providers: {mine: {comand: [x]}}", "did you mean providers.mine.command?"),
        ("review: {checklist: [{txt: x}]}", "did you mean review.checklist.text?"),
        ("external_executors: {default_sandbox: open}", "workspace-write"),
        ("external_executors: {enabled: maybe}", "true, false"),
        ("external_executors: {timeout: soon}", "not a duration"),
        ("review: {checks: [{a: b}]}", "quote"),
        ("review: nothing", "review must hold"),
        ("- a list", "key: value"),
        ("a: [\n", "line 2"),
        ("a: " + "[" * 500 + "]" * 500, "nests deeper"),
        ("a: &a [*a]", "expands"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_its_fix(load, text, said):
    with pytest.raises(InputError) as raised:
        load({".aiox/config.yaml": text})
    assert "config.yaml" in raised.value.message and said in f"{raised.value.message} {raised.value.hint}"


def test_an_aiox_project_gives_its_stories_rules_and_protected_paths(load):
    core = """
devStoryLocation: plans
devLoadAlwaysFiles: [docs/style.md, docs/stack.md, docs/absent.md]
devLoadAlwaysFilesFallback: [docs/pt/style.md, docs/pt/stack.md]
boundary: {protected: [.aiox-core/core/**], exceptions: [.aiox-core/core/own.js]}
"""
    files = dict.fromkeys((".aiox-core/constitution.md", "docs/style.md", "docs/pt/style.md", "docs/pt/stack.md"), "x")
    project = load(
        {f"app/{name}": text for name, text in (files | {".aiox-core/core-config.yaml": core}).items()}, "app/docs"
    )
    assert project.story_folder == project.folder / "plans"
    rules = [str(path.relative_to(project.folder)) for path in project.rules]
    assert rules == [".aiox-core/constitution.md", "docs/style.md", "docs/pt/stack.md"]
    assert (project.framework, project.framework_exceptions) == (
        ("app/.aiox-core/core/**",),
        ("app/.aiox-core/core/own.js",),
    )
    assert load({"app/.aiox-core/local-config.yaml": "boundary: {frameworkProtection: false}"}, "app").framework == ()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yml", "validation: {pre_commit: [pnpm lint], pre_push: [pnpm test], pre_pr: []}"),
        ("config.yaml", "validation: {lint: pnpm lint, test: pnpm test, format: pnpm format}"),
        ("config.json", '{"validation": ["pnpm lint", "pnpm test"]}'),
    ],
)
def test_an_aidf_projects_validation_commands_are_checks(load, name, text):
    assert [command for command, _ in load({f".ai/{name}": text}).aidf_checks] == ["pnpm lint", "pnpm test"]


def test_a_number_may_stand_in_quotes(load):
    assert (
        load({".aiox/config.yaml": 'external_executors: {max_depth: "3"}\n'}).config.external_executors.max_depth == 3
    )
