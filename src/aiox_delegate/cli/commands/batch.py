"""`aiox-delegate batch`."""

from pathlib import Path
from typing import Any

import click

from aiox_delegate.api import run_status
from aiox_delegate.api.run_status import Facts
from aiox_delegate.batch import plan_batch, start_batch
from aiox_delegate.batch.batch_branch import BEHIND_BLOCKED
from aiox_delegate.batch.plan_batch import BatchPlan
from aiox_delegate.cli import following, job_options, output
from aiox_delegate.cli.job_options import complete_provider
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.model.run import Run
from aiox_delegate.run import follow_run


@click.command(
    epilog=examples("aiox-delegate batch tasks.json --dry-run", "aiox-delegate batch .ai/tasks -j 4 --foreground")
)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Run this many tasks at once. The default is 4, or as many as the workers can take.",
)
@click.option("--provider", shell_complete=complete_provider, help="Use this provider for tasks that name none.")
@click.option("--temporal", metavar="HOST:PORT", help="Run the tasks on workers, through this Temporal server.")
@click.option("--remote", metavar="NAME", help="With --temporal: reach the workers through this git remote.")
@job_options.input_option
@job_options.contract_options
@job_options.execution_options
@json_option
def command(files: tuple[Path, ...], jobs: int | None, dry_run: bool, as_json: bool, **values: Any) -> int:
    """Run the tasks in these files or folders side by side, in the order of their dependencies.

    Each task works in a checkout of its own. Those that fail nothing in their review are merged on a separate branch,
    and your files change only on `aiox-review RUN --accept`. After a kill or a reboot, run the same command to go on.
    """
    planned = plan_batch.plan_batch(files, job_options.to_options(values), jobs)
    warnings: dict[str, None] = {}
    for planned_task in planned.planned_tasks.values():
        warnings |= dict.fromkeys(planned_task.job.all_warnings)
    if not planned.planned_tasks:
        warnings["there is nothing to run: every task is finished, shelved or blocked"] = None
    following.warn(warnings)
    if dry_run:
        _show_plan(planned, as_json)
        return 0
    run = start_batch.start_batch(planned)
    if not planned.options.foreground:
        _show_batch(run, "started", as_json)
        return 0
    run = following.in_foreground(run)
    _show_batch(run, run.status, as_json)
    return output.by_status(run.status)


def _show_plan(planned: BatchPlan, as_json: bool) -> None:
    facts = _of_plan(planned)
    if as_json:
        emit(facts, as_json)
        return
    waves = [", ".join(wave) for wave in facts["waves"]]
    locks = [f"{lock['path']}: {', '.join(lock['tasks'])}" for lock in facts["locks"]]
    left_out = [f"{task['id']}: {task['reason']}" for task in facts["tasks"] if task["reason"]]
    emit({"status": "dry-run", "wave": waves, "lock": locks, "left_out": left_out}, as_json)


def _show_batch(run: Run, status: str, as_json: bool) -> None:
    head = {"status": status, "run_dir": run.run_dir, "pid": run.pid, "log": run.log}
    rest = run_status.status(follow_run.find(run), run)
    emit(head | {key: value for key, value in rest.items() if key not in head}, as_json)


def _of_plan(planned: BatchPlan) -> Facts:
    tasks, held_up = [], planned.held_up
    for name in planned.batch.order:
        state, reason = planned.batch.set_aside.get(name, ("pending", None))
        if state == "pending" and name in held_up:
            state, reason = "skipped", BEHIND_BLOCKED
        tasks.append({"id": name, "status": state, "run_dir": None, "reason": reason})
    return {
        "status": "dry-run",
        "waves": planned.waves,
        "locks": [{"path": path, "tasks": tasks} for path, tasks in planned.locks.items()],
        "tasks": tasks,
    }


BY_NAME = {"batch": command}
