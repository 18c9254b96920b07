"""`aiox-delegate iterate`."""

from pathlib import Path
from typing import Any

import click

from aiox_delegate.attempt import iterate
from aiox_delegate.cli import following, job_options
from aiox_delegate.cli.arguments import complete_provider, run_argument
from aiox_delegate.cli.output import examples, json_option
from aiox_delegate.store.records import Record

_EXAMPLES = (
    "aiox-delegate iterate last -p 'Handle an empty name too'",
    "aiox-delegate iterate last --from 1 --provider claude",
)


@click.command(epilog=examples(*_EXAMPLES))
@run_argument
@job_options.prompt_options
@click.option(
    "--from", "from_attempt", type=click.IntRange(0), metavar="ATTEMPT", help="Roll back to it first; 0 is none."
)
@click.option("--provider", shell_complete=complete_provider, help="Hand the work to another provider.")
@job_options.model_option
@job_options.attempts_option
@job_options.foreground_option
@json_option
def command(record: Record, prompt: str | None, prompt_file: Path | None, as_json: bool, **values: Any) -> int:
    """Start a further attempt on top of a run's work, given the review's findings and your feedback."""
    return following.report_launch(
        iterate.iterate(record, job_options.guidance(prompt, prompt_file), **values), as_json
    )
