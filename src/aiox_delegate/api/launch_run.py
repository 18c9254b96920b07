"""Starting a run: one executor, or several candidates."""

from aiox_delegate.attempt import plan_job, start_run
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.attempt.work_site import launch_site
from aiox_delegate.batch import best_of
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Options


def delegate(options: Options, *, dry_run: bool = False) -> Launched:
    """Starts a run in the background and returns at once. A dry run writes nothing."""
    if options.temporal or options.remote:
        raise InputError("only a batch can run on workers", "give `temporal` and `remote` to plan_batch")
    if options.best_of is not None:
        return best_of.start(options, dry_run=dry_run)
    planned = plan_job.plan_launch(options, launch_site(options, dry_run=dry_run))
    return start_run.start(planned, dry_run=dry_run)
