"""The commands that take a run further, end it, or put back what it displaced."""

import os
from pathlib import Path
from typing import Any

import click

from aiox_delegate.api import continue_run, restore, run_status
from aiox_delegate.cli import following, job_options
from aiox_delegate.cli.following import run_argument
from aiox_delegate.cli.job_options import FILE, complete_provider
from aiox_delegate.cli.output import emit, examples, json_option, run_examples
from aiox_delegate.run.amend_contract import Amendment
from aiox_delegate.store.records import Record


@click.command(
    epilog=run_examples(
        "aiox-delegate iterate last -p 'Handle an empty name too'",
        "aiox-delegate iterate last --allow docs/api.md --drop-check 'npm run e2e'",
        "aiox-delegate iterate last --now -p 'Stop: use the existing parser'",
        "aiox-delegate iterate last --only 1.3 -p 'Keep the old endpoint'",
        "aiox-delegate iterate last --from 1 --provider claude",
    )
)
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
def iterate(record: Record, prompt: str | None, prompt_file: Path | None, as_json: bool, **values: Any) -> int:
    """Have the executor try again, on top of the run's work.

    It gets the review's findings, and the feedback that you give with -p or -f. This also continues a blocked run.
    Every later review lists the changes that you make to the scope, the criteria and the checks.
    """
    amend = Amendment(**{name: values.pop(name) for name in Amendment.__struct_fields__})
    launched = continue_run.iterate(record, job_options.guidance(prompt, prompt_file), amend=amend, **values)
    return following.report_launch(launched, as_json)


@click.command(epilog=examples("aiox-delegate resume", "aiox-delegate resume .ai/tasks/greet.md -p 'Use English'"))
@click.argument("task_file", type=FILE, required=False)
@job_options.prompt_options
@job_options.foreground_option
@json_option
def resume(
    task_file: Path | None, prompt: str | None, prompt_file: Path | None, foreground: bool, as_json: bool
) -> int:
    """Continue a blocked task, with the answer that you give with -p or -f.

    You can leave TASK_FILE out if only one task is blocked.
    """
    launched = continue_run.resume(
        Path.cwd(), task_file, job_options.guidance(prompt, prompt_file), foreground=foreground
    )
    return following.report_launch(launched, as_json)


@click.command(epilog=run_examples("aiox-delegate cancel last"))
@run_argument
@json_option
def cancel(record: Record, as_json: bool) -> None:
    """End a run and every process that it started. Its work so far is kept, and you can review it."""
    emit(run_status.status(record, continue_run.cancel(record)), as_json)


@click.command(
    epilog=run_examples(
        "aiox-delegate restore last --dry-run",
        "aiox-delegate restore last .env",
        "aiox-delegate restore last --undo",
    )
)
@run_argument
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(readable=False))
@click.option("--dry-run", is_flag=True, help="List what would be put back.")
@click.option("--undo", is_flag=True, help="Put back what a restore overwrote.")
@json_option
def restore_files(record: Record, paths: tuple[str, ...], dry_run: bool, undo: bool, as_json: bool) -> None:
    """Put back, byte for byte, what a run's reject, iterate or accept overwrote or removed.

    Those commands list it as KEPT. With no PATH, this also puts back commits, branches, tags, stashes and git settings.
    Whatever a restore overwrites is saved first, so --undo can bring it back.
    """
    checkout = record.stored().checkout
    done = restore.restore(record, [_from_top(path, checkout) for path in paths], undo=undo, dry_run=dry_run)
    status = "dry-run" if dry_run else "done"
    emit({"status": status, "restored": done.restored, "kept": done.kept, "notes": done.notes}, as_json)


def _from_top(path: str, checkout: Path) -> str:
    """Inside the repository, a path starts at the current folder, as it does for git."""
    if os.path.isabs(path) or not Path.cwd().is_relative_to(checkout):
        return path
    return os.path.relpath(path, checkout)


BY_NAME = {"iterate": iterate, "resume": resume, "cancel": cancel, "restore": restore_files}
