"""Starting a run or a best-of run. It stands alone, so that a launch loads nothing that plans or redoes a batch."""

from pathlib import Path

from aiox_delegate.batch import best_of
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Launched, Options
from aiox_delegate.run import plan_job, start_run
from aiox_delegate.run.work_site import launch_site
from aiox_delegate.system import callers_sandbox, processes


def delegate(options: Options, *, dry_run: bool = False) -> Launched:
    """Starts a run in the background and returns at once. A dry run writes nothing."""
    if options.temporal or options.remote:
        raise InputError("only a batch can run on workers", "give `temporal` and `remote` to plan_batch")
    if not (dry_run or processes.depth()):  # An executor is told, further on, to do the work itself.
        callers_sandbox.require_outside((options.workdir or Path.cwd()).resolve())
    if options.best_of is not None:
        return best_of.start(options, dry_run=dry_run)
    planned = plan_job.plan_launch(options, launch_site(options, dry_run=dry_run))
    return start_run.start(planned, dry_run=dry_run)
