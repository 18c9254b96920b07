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
    help="Also install the skill that teaches this agent to delegate. Repeatable.",
)
@click.option(
    "-d", "--workdir", type=FOLDER, help="Give this folder settings of its own, as for one package of a monorepo."
)
@json_option
def command(agents: tuple[str, ...], workdir: Path | None, as_json: bool) -> None:
    """Turn delegation on, by writing .aiox/config.yaml.

    The project's lint, typecheck and test commands become the checks that every change must pass. The places that its
    features touch become the allowed paths of a task that names none.
    """
    facts = asdict(init_project.init(workdir, agents))
    if not as_json:
        warn(facts.pop("warnings"))
    emit(facts | {"next": "aiox-delegate doctor"}, as_json)
