"""Running the project's `worktree.setup` commands."""

from pathlib import Path

from aiox_delegate.calls import run_check
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


def set_up(record: Record, run: Run, job: Job, root: Path) -> None:
    for command in job.config.worktree.setup:
        result = run_check.run(record, run, job, Check(command, job.project), root, "setup", isolate=False)
        if result.exit_code:
            last_line = result.tail.strip().rpartition("\n")[2]
            problem = f"the worktree's setup `{command}` exited with {result.exit_code}: {last_line}"
            raise InputError(problem, f"see {result.log}, and worktree.setup in the configuration")
