"""`aiox-delegate wait`."""

from pathlib import Path

import click

from aiox_delegate.api import run_status
from aiox_delegate.cli import following, output
from aiox_delegate.cli.job_options import complete_run
from aiox_delegate.cli.output import emit, json_option, run_examples
from aiox_delegate.model.config import seconds
from aiox_delegate.model.errors import InputError
from aiox_delegate.run import follow_run
from aiox_delegate.store.records import find

_EXAMPLES = ("aiox-delegate wait last", "aiox-delegate wait login --timeout 5m", "aiox-delegate wait login cart --any")


@click.command(epilog=run_examples(*_EXAMPLES))
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, shell_complete=complete_run)
@click.option("--any", "first", is_flag=True, help="Return as soon as one of the runs ends.")
@click.option("--timeout", metavar="TIME", help="Stop waiting after this long, such as 90s or 10m. The run goes on.")
@click.option("--review", "with_review", is_flag=True, help="When the run has ended, print its review too.")
@json_option
def command(runs: tuple[str, ...], first: bool, timeout: str | None, with_review: bool, as_json: bool) -> int:
    """Wait until these runs have made their last attempt.

    The exit code is 0 if all completed, 6 if one is still running, and 1 otherwise. A completed run can still fail
    its review.
    """
    records = [find(reference, Path.cwd()) for reference in runs]
    patience = None if timeout is None else seconds(timeout, "--timeout")
    if len(records) > 1 and not first:
        if with_review:
            raise InputError("--review gives the review of one run", "add --any, or name one run")
        facts = run_status.of_several(follow_run.wait_all(records, patience))
    else:
        run = follow_run.wait_any(records, patience) if first else following.wait(records[0], patience)
        facts = run_status.status(follow_run.find(run), run)
        if with_review:
            from aiox_delegate.cli import review_output  # Start-up: a plain wait needs none of the review's code.

            facts |= review_output.at_the_end(run, in_full=as_json)
    emit(facts, as_json)
    return output.by_status(facts["status"])
