"""Making a run's worktree ready to work in: its files, submodules, dependencies and baseline."""

from msgspec.structs import replace

from aiox_delegate.changes import baseline, furnishings, launch_furnishings, starting_point, submodules, worktree
from aiox_delegate.changes.protected_paths import is_protected
from aiox_delegate.git import status
from aiox_delegate.git.runner import Git
from aiox_delegate.model import scope
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


def prepare_worktree(record: Record, run: Run, job: Job, turn: Turn) -> None:
    """Checks out the base, sets it up, takes the baseline, and only then lays earlier work on top."""
    assert turn.base
    was_set_up = run.previous is not None and record.store.record(run.previous).has("baseline")
    git = worktree.add(record.store, run.root, turn.base, reuse=was_set_up)
    if missing := submodules.check_out(git, run.checkout):
        problem = f"your copy of the submodule {missing[0]} lacks the commit that the worktree needs"
        raise RepositoryError(problem, "run `git submodule update --recursive`")
    _furnish(record, run, job)
    run.workdir.mkdir(parents=True, exist_ok=True)
    if job.config.worktree.setup:
        from aiox_delegate.calls.worktree_setup import set_up  # Start-up: only a setup needs the sandbox here.

        is_untouched = not launch_furnishings.changed_since_launch(record).stamp
        set_up(record, run, job, git, is_users_code=is_untouched and starting_point.is_users_commit(run, turn.base))
    surveyed = baseline.survey_for(record.store, run, git)
    baseline.freeze(surveyed, record, run, job)
    if turn.carry:
        deltas = surveyed.checkout.diff({"": turn.base}, {"": turn.carry})
        surveyed.checkout.write_out({delta.path: delta.new for delta in deltas}, {"": turn.carry})
        record.write("turn", replace(turn, carry=None))


def _furnish(record: Record, run: Run, job: Job) -> None:
    """Copies what `.worktreeinclude` names and, unless `worktree.setup` installs them, the user's dependencies."""
    users = Git.of_checkout(run.checkout)
    lines = list(status.read(users, untracked="normal", ignored=True))
    included = worktree.included(users)
    ignored = [
        line.path for line in lines if line.is_ignored and not line.path.startswith((*included, *scope.STANDING))
    ]
    protected = scope.anchor(job.config.review.protected, job.project, forbidding=True)

    def is_private(path: str) -> bool:
        return is_protected(path, protected, ())

    copied, lent = furnishings.for_a_worktree(run.checkout, ignored, record.store.runs, is_private)
    shared = list(included)
    if job.config.worktree.setup:
        copied, lent = [], list(filter(is_private, lent))
    else:
        shared += [
            folder for folder in worktree.dependencies(users.root, lines) if not folder.startswith(tuple(included))
        ]
    worktree.copy_in(run.checkout, run.root, [*shared, *copied])
    worktree.unshare(run.root, shared)
    record.attempts()[0].write(launch_furnishings.LENT, lent)
