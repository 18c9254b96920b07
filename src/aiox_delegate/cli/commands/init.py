"""`aiox-delegate init`."""

from pathlib import Path

import click
from msgspec.structs import asdict

from aiox_delegate.api import init_project
from aiox_delegate.cli.arguments import FOLDER
from aiox_delegate.cli.following import warn
from aiox_delegate.cli.output import emit, examples, json_option


@click.command(epilog=examples("aiox-delegate init", "aiox-delegate init --agent claude"))
@click.option(
    "--agent",
    "agents",
    multiple=True,
    type=click.Choice(list(init_project.SKILL_FOLDERS)),
    help="Install its skill too.",
)
@click.option("-d", "--workdir", type=FOLDER, help="A folder with settings of its own, such as one package of many.")
@json_option
def command(agents: tuple[str, ...], workdir: Path | None, as_json: bool) -> None:
    """Turn delegation on: write .aiox/config.yaml.

    The project's lint, typecheck and test commands become its checks, and its source and test folders the scope of
    a task that names none.
    """
    facts = asdict(init_project.init(workdir, agents))
    if not as_json:
        warn(facts.pop("warnings"))
    emit(facts | {"next": "aiox-delegate doctor"}, as_json)
