"""`aiox-delegate init`."""

from pathlib import Path

import click
from msgspec.structs import asdict

from aiox_delegate.api import init_project, set_up_agent
from aiox_delegate.cli.following import warn
from aiox_delegate.cli.job_options import FOLDER
from aiox_delegate.cli.output import emit, examples, json_option, tell_progress

_COST_OF_JUDGE = (
    "the judge costs one more, read-only call of a model for each change that passes its checks, "
    "within the run's caps; `review.judge: none` turns it off"
)


@click.command(epilog=examples("aiox-delegate init", "aiox-delegate init --agent claude"))
@click.option(
    "--agent",
    "agents",
    multiple=True,
    type=click.Choice(list(set_up_agent.AGENTS)),
    help="Also set this agent up to delegate, with a skill and the MCP server. Repeatable.",
)
@click.option(
    "-d", "--workdir", type=FOLDER, help="Give this folder settings of its own, as for one package of a monorepo."
)
@click.option("--no-trial", is_flag=True, help="Do not try the checks. Each is taken if its program is installed.")
@click.option("--no-judge", is_flag=True, help="Set no judge, so that a review calls no model.")
@json_option
def command(agents: tuple[str, ...], workdir: Path | None, no_trial: bool, no_judge: bool, as_json: bool) -> None:
    """Turn delegation on, by writing .aiox/config.yaml.

    The project's lint, typecheck and test commands become the checks that every change must pass. Each is tried first,
    in a sandbox. The places that the project's features touch become the allowed paths of a task that names none.
    """
    facts = asdict(init_project.init(workdir, agents, trial=not no_trial, judge=not no_judge, progress=tell_progress))
    if facts["judge"]:
        facts["note"] = _COST_OF_JUDGE
    if not as_json:
        warn(facts.pop("warnings"))
    emit(facts | {"next": "aiox-delegate doctor"}, as_json)
