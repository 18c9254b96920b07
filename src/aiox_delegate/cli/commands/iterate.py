"""`aiox-delegate iterate`."""

from pathlib import Path
from typing import Any

import click

from aiox_delegate.api import launch_run
from aiox_delegate.cli import following, job_options
from aiox_delegate.cli.job_options import complete_provider, run_argument
from aiox_delegate.cli.output import json_option, run_examples
from aiox_delegate.run.amend_contract import Amendment
from aiox_delegate.store.records import Record

_EXAMPLES = (
    "aiox-delegate iterate last -p 'Handle an empty name too'",
    "aiox-delegate iterate last --allow docs/api.md --drop-check 'npm run e2e'",
    "aiox-delegate iterate last --now -p 'Stop: use the existing parser'",
    "aiox-delegate iterate last --only 1.3 -p 'Keep the old endpoint'",
    "aiox-delegate iterate last --from 1 --provider claude",
)


@click.command(epilog=run_examples(*_EXAMPLES))
@run_argument
@job_options.prompt_options
@click.option("--now", is_flag=True, help="Interrupt a running executor, and keep its work and its conversation.")
@click.option("--only", multiple=True, metavar="ID", help="Redo this task of a batch, then its dependents. Repeatable.")
@click.option("--allow", multiple=True, metavar="PATTERN", help="Allow a further path. Repeatable.")
@click.option("--forbid", multiple=True, metavar="PATTERN", help="Forbid a further path. Repeatable.")
@click.option("--criterion", "criteria", multiple=True, help="Add a criterion. Repeatable.")
@click.option("--check", "checks", multiple=True, metavar="COMMAND", help="Add a check. Repeatable.")
@click.option(
    "--drop-check", "drop_checks", multiple=True, metavar="COMMAND", help="Stop running this check. Repeatable."
)
@job_options.no_worse_option
@click.option(
    "--from",
    "from_attempt",
    type=click.IntRange(0),
    metavar="ATTEMPT",
    help="First go back to this attempt's work, or with 0 to the tree at launch.",
)
@click.option("--provider", shell_complete=complete_provider, help="Hand the work to another provider.")
@job_options.model_option
@job_options.effort_option
@job_options.attempts_option
@job_options.cap_options
@job_options.foreground_option
@json_option
def command(record: Record, prompt: str | None, prompt_file: Path | None, as_json: bool, **values: Any) -> int:
    """Have the executor try again, on top of the run's work.

    It gets the review's findings, and the feedback that you give with -p or -f. This also continues a blocked run.
    Every later review lists the changes that you make to the scope, the criteria and the checks.
    """
    amend = Amendment(**{name: values.pop(name) for name in Amendment.__struct_fields__})
    launched = launch_run.iterate(record, job_options.guidance(prompt, prompt_file), amend=amend, **values)
    return following.report_launch(launched, as_json)
