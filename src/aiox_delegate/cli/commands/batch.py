"""`aiox-delegate batch`."""

from pathlib import Path
from typing import Any

import click

from aiox_delegate.api import run_status
from aiox_delegate.attempt import follow_run, reserve_run
from aiox_delegate.batch import plan_batch, start_batch
from aiox_delegate.cli import exit_codes, following, job_options
from aiox_delegate.cli.arguments import complete_provider
from aiox_delegate.cli.output import emit, examples, json_option


@click.command(
    epilog=examples("aiox-delegate batch tasks.json --dry-run", "aiox-delegate batch .ai/tasks -j 4 --foreground")
)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-j", "--jobs", type=click.IntRange(1), default=plan_batch.DEFAULT_PARALLEL, metavar="N", help="Tasks at once; 4."
)
@click.option("--provider", shell_complete=complete_provider, help="For tasks that name no tool.")
@job_options.contract_options
@job_options.execution_options
@json_option
def command(files: tuple[Path, ...], jobs: int, dry_run: bool, as_json: bool, **values: Any) -> int:
    """Run the tasks in these files or folders, each in a worktree, and merge them on a branch of the batch's own.

    Your tree changes only on `aiox-review RUN_DIR --accept`. After a kill or a reboot, the same command continues.
    """
    planned = plan_batch.plan_batch(files, job_options.to_options(values), jobs)
    following.warn(
        dict.fromkeys(warning for ticket in planned.tickets.values() for warning in reserve_run.warnings(ticket.job))
    )
    if dry_run:
        shown = run_status.of_batch_plan(planned)
        locks = [f"{lock['path']}: {', '.join(lock['tasks'])}" for lock in shown["locks"]]
        emit(
            shown if as_json else {"status": "dry-run", "wave": list(map(", ".join, shown["waves"])), "lock": locks},
            as_json,
        )
        return 0
    run = start_batch.start_batch(planned)
    foreground = planned.options.foreground
    run = following.in_foreground(run) if foreground else run
    head = {"status": run.status if foreground else "started", "run_dir": run.run_dir, "pid": run.pid, "log": run.log}
    emit(head | run_status.status(follow_run.find(run), run) | head, as_json)
    return exit_codes.by_status(run.status) if foreground else 0
