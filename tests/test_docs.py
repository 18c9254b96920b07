"""The manual's examples are run, and its tables are checked against the code."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from aiox_delegate.cli.main import COMMANDS, load_command
from aiox_delegate.model.config import Config
from aiox_delegate.model.judgement import JudgedCriterion, JudgedFile
from aiox_delegate.project import load_config
from aiox_delegate.tasks.formats.prompt import read_prompt
from support.manual import replay
from support.project import Project

TOP = Path(__file__).parent.parent
DEMO = TOP / "examples/shop"
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]
RECIPES = TOP / "docs/recipes.md"  # test_recipes.py runs these, each in a project of its own.


def blocks(language, pages=PAGES):
    fences = (
        (page, token) for page in pages for token in MarkdownIt().parse(page.read_text()) if token.type == "fence"
    )
    return [
        pytest.param(page, each.content, id=f"{page.name}:{each.map[0] + 1}")
        for page, each in fences
        if each.info == language
    ]


@pytest.fixture
def demo(tmp_path, page):
    """The demo's repository, with a scripted executor standing in for codex."""
    project = Project(tmp_path, files=None)
    shutil.copytree(DEMO, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("executor.sh", "__pycache__"))
    project.commit({})
    (project.bin / "python3").symlink_to(sys.executable)
    # The README shows the demo, and other pages show an executor that breaks the scope.
    script = DEMO / "executor.sh" if page.name == "README.md" else TOP / "tests/support/careless_executor.sh"
    executor = shlex.quote(str(script))
    project.script(f"sh {executor} </dev/null", f"echo '# Attempt 2' | sh {executor}")
    if page.name == "README.md":
        for marker in ("# Judge a change", "name.title()"):  # The demo's judge finds a defect in the second.
            answer = project.sh(f"echo '{marker}' | sh judge.sh")
            project.script("true", marker=marker, say=answer)
    project.script("echo bye > farewell.py", marker="Add farewell")
    project.script("echo bye > MANUAL.md", marker="Describe farewell")
    return project


@pytest.mark.slow
@pytest.mark.parametrize(("page", "text"), blocks("console", [page for page in PAGES if page != RECIPES]))
def test_a_session_prints_what_it_shows(demo, page, text):
    for listed in blocks("json", [page]):
        demo.commit({"tasks.json": listed.values[1]})
    replay(demo, text)


@pytest.mark.slow
@pytest.mark.parametrize(("page", "text"), blocks("python"))
def test_a_program_runs(demo, page, text):
    demo.delegate("init")
    assert demo.call(sys.executable, "-c", text).out == "needs-review ['greeting.py', 'tests/test_greeting.py']\n"
    assert "[x] AC1" in demo.sh("git show HEAD:story.md")


@pytest.mark.parametrize(
    ("page", "text"), [*blocks("yaml"), pytest.param(TOP, (TOP / load_config.OWN_FILE).read_text(), id="own")]
)
def test_a_configuration_loads(tmp_path, page, text):
    (tmp_path / ".aiox").mkdir()
    (tmp_path / load_config.OWN_FILE).write_text(text)
    assert load_config.load(tmp_path, tmp_path).config != Config()


def test_the_sample_prompt_is_complete():
    [sample] = blocks("text", [TOP / "docs/tasks.md"])
    task = read_prompt(sample.values[1])
    assert all((task.criteria, task.allowed, task.forbidden, task.non_goals, task.checks))


def every_command():
    for command in map(load_command, ("launch", "review", *COMMANDS)):
        yield from (command, *getattr(command, "commands", {}).values())


def test_other_examples_use_options_that_exist():
    texts = [each.values[1] for each in blocks("sh")] + [command.epilog or "" for command in every_command()]
    texts.append((TOP / "templates/skill.md").read_text())
    lines = [line for text in texts for line in re.findall(r"(?m)^\s*(aiox-.*)", text.replace("\\\n", " "))]
    assert len(lines) > 30
    for program, *words in (shlex.split(line, comments=True) for line in lines):
        name = "review" if program == "aiox-review" else words.pop(0) if words[0] in COMMANDS else "launch"
        command = load_command(name)
        command = command.commands[words.pop(0)] if isinstance(command, click.Group) else command
        command.make_parser(click.Context(command)).parse_args(words)


def test_every_option_and_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    options = {
        max(each.opts, key=len)
        for command in every_command()
        for each in command.params
        if isinstance(each, click.Option)
    }
    sections = ((name, getattr(Config(), name)) for name in Config.__struct_fields__)
    settings = {f"`{name}.{key}`" for name, section in sections for key in getattr(section, "__struct_fields__", ())}
    named = {*re.findall(r"(?<![\w-])--?[\w-]+", manual), *re.findall(r"`[\w.]+`", manual)}
    assert sorted((options | settings) - named) == []


@pytest.mark.parametrize("page", [*PAGES, TOP / "benchmarks/README.md"], ids=lambda page: str(page.relative_to(TOP)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path
        assert target.exists(), path
        assert not anchor or anchor in [
            title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", target.read_text())
        ]


def test_the_demo(project):
    (project.bin / "python3").symlink_to(sys.executable)
    project.env |= {"AIOX_DEMO_INSTALLED": "1", "TMPDIR": str(project.stage)}
    shown = project.call(TOP / "bin/demo")
    story = [
        "scripted",
        "test_mckay",
        "DOUBT_1=",
        "Hello, World!",
        "iterate",
        "VERDICT=pass",
        "DECISION=accepted",
        "[x] AC1",
    ]
    assert shown.code == 0 and re.search(".*".join(map(re.escape, story)), shown.out, re.DOTALL), shown
    project.script(f"echo '# Attempt 2' | sh {shlex.quote(str(DEMO / 'executor.sh'))}")
    assert "DECISION=accepted" in project.call(TOP / "bin/demo", "codex").out and len(project.calls) == 2


def test_the_judges_schema_is_the_one_that_is_read():
    schema = json.loads((TOP / "templates/judge.schema.json").read_text())["properties"]
    assert tuple(schema["criteria"]["items"]["required"]) == JudgedCriterion.__struct_fields__
    assert tuple(schema["files"]["items"]["required"]) == JudgedFile.__struct_fields__
