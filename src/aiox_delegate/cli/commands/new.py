"""`new`: a task skeleton to fill in."""

from pathlib import Path

import click

from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.model.errors import InputError
from aiox_delegate.system import read_input

TYPES = ("component", "refactor", "test", "docs", "architecture", "bugfix")


@click.command("new", epilog=examples("aiox-delegate new bugfix", "aiox-delegate new component -o tasks/012-badge.md"))
@click.argument("kind", metavar="TYPE", type=click.Choice(TYPES, case_sensitive=False))
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write it to this file, which must not exist.")
@json_option
def command(kind: str, output: Path | None, as_json: bool) -> None:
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
