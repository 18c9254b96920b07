"""The commands that read a task file, and that write one."""

import os
from pathlib import Path
from typing import Any

import click
import msgspec

from aiox_delegate.cli.output import console, emit, examples, for_a_person, json_option
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.scope import unwritable
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import one_line, printable
from aiox_delegate.system import read_input
from aiox_delegate.tasks import find_story, quality

_STYLES = {"allowed": "green", "forbidden": "red", "checks": "cyan", "warnings": "yellow"}

TYPES = ("component", "refactor", "test", "docs", "architecture", "bugfix")


@click.command(
    "inspect",
    epilog=examples("aiox-delegate inspect docs/stories/1.2.story.md", "aiox-delegate inspect specs/001-login --json"),
)
@click.argument("file", metavar="FILE|FOLDER", type=click.Path(path_type=Path))
@json_option
def inspect(file: Path, as_json: bool) -> None:
    """Show what is understood of a story, task, plan or prompt.

    This lists its criteria, scope and checks, and warns of what is likely to go wrong. Nothing is run or written.
    """
    listed = find_story.tasks_at([file])
    found = []
    for path, in_file in listed.items():
        found += [_facts(task, path) for task in in_file]
    if for_a_person(as_json):
        for facts in found:
            _show_task(facts)
    else:
        emit(found[0] if len(found) == 1 and not as_json else {"tasks": found}, as_json)


def _facts(task: Task, path: Path) -> dict[str, Any]:
    covered = unwritable(task.allowed, task.forbidden)
    facts: dict[str, Any] = msgspec.to_builtins(task)
    del facts["body"]
    facts["file"] = os.path.relpath(path)
    facts["warnings"] = [
        *task.warnings,
        *(f"nothing in {entry} can be changed: Forbidden covers all of it, and Forbidden wins" for entry in covered),
        *quality.anti_patterns(task),
    ]
    return facts


def _show_task(facts: dict[str, Any]) -> None:
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in facts.items():
        if name in ("id", "title") or value in (None, "", (), []) or (name == "in_order" and not value):
            continue
        label = name.replace("_", " ").capitalize()
        for item in value if isinstance(value, list | tuple) else [value]:
            table.add_row(label, Text(printable(_wording(item)), _STYLES.get(name, "")))
            label = ""
    heading = "  ".join(filter(None, (facts["id"], facts["title"]))) or "(untitled)"
    console().print(Text(one_line(heading), "bold"), table, "", sep="\n")


def _wording(item: Any) -> str:
    if not isinstance(item, dict):
        return str(item)
    if "text" in item:
        return f"{item['id']}  " + str(item["text"]).replace("\n", "\n     ")
    said = []
    for name, value in item.items():
        if isinstance(value, list | tuple):
            value = " | ".join(value)
        if value is True:
            said.append(name)
        elif value:
            said.append(f"{name} {value}")
    return ", ".join(said)


@click.command("new", epilog=examples("aiox-delegate new bugfix", "aiox-delegate new component -o tasks/012-badge.md"))
@click.argument("kind", metavar="TYPE", type=click.Choice(TYPES, case_sensitive=False))
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write it to this file, which must not exist.")
@json_option
def new(kind: str, output: Path | None, as_json: bool) -> None:
    """Print a task skeleton to fill in.

    TYPE is component, refactor, test, docs, architecture or bugfix. The skeleton is a draft: replace each
    [placeholder] and set its status to Ready before you delegate it.
    """
    skeleton = read_input.load_template(f"tasks/{kind}.md", Path.cwd())
    if output:
        _create(output, skeleton)
        emit({"file": output.absolute()}, as_json)
    elif as_json:
        emit({"text": skeleton}, as_json)
    else:
        click.echo(skeleton, nl=False)


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"cannot create {path}: {error.strerror}", "give -o a new name in a writable folder"
        ) from error


BY_NAME = {"inspect": inspect, "new": new}
