"""A batch's review: its tasks' reviews, over the change on its branch."""

from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate.attempt import after_attempt
from aiox_delegate.batch import combine_reviews
from aiox_delegate.changes import starting_point
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.merging import batch_branch, check_merges, merge_and_check
from aiox_delegate.merging.batch_branch import FULLY_CHECKED, Batch, TaskState
from aiox_delegate.merging.task_commits import Stack, Stacker
from aiox_delegate.model import graph
from aiox_delegate.model.errors import RepositoryError, StillRunningError, some
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Change, Finding, Review, Rulings
from aiox_delegate.model.rulings import settled
from aiox_delegate.model.run import Run
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling


def review(
    record: Record, run: Run, ruling: Ruling, *, judge: str | None = None, rerun: bool = False, may_check: bool = True
) -> Review:
    batch, states = record.read("batch", Batch), _settled_states(record)
    batch.require_tasks("--without", ruling.without)
    git = Git.discover(run.checkout)
    stacker = Stacker(record, batch, git)
    stack = stacker.load()
    left_out = _leave_out(record, batch, stacker, stack, ruling.without)
    head = stacker.head(stack)
    if left_out:
        git.set_refs({run.ref("without"): head})
    tasks = {each.task: record.store.record(each.merged.run) for each in stack.commits}
    if judge or rerun:
        for task in tasks.values():
            after_attempt.revise_attempt(task, review_run.review(task, Ruling(), judge=judge, rerun=rerun).review)
    parts = {name: task.read("review", Review) for name, task in tasks.items()}
    is_unchecked = head != record.get(FULLY_CHECKED, str)
    broken = _failing_together(record, run, git, stack) if may_check and is_unchecked else []
    whole = replace(_change(record, run, git, batch.base, head), left_out=left_out, last_merge=head)
    return _ruled_on(record, combine_reviews.combined(whole, run, states, parts, broken), ruling)


def _settled_states(record: Record) -> list[TaskState]:
    states = batch_branch.states(record)
    for state in states:
        if state.status == "running":
            hint = "run the same `batch` command again, or cancel it"
            raise StillRunningError(f"task {state.id} is still running", hint)
    return states


def _leave_out(record: Record, batch: Batch, stacker: Stacker, stack: Stack, named: Sequence[str]) -> tuple[str, ...]:
    """Takes these tasks and their dependents out of the stack, and gives the ids of them all."""
    if not named:
        return ()
    stacker.take_out(stack, named)
    if stack.turned_back:
        builders = some(record.store.record(name).stored().task_id or name for name in stack.turned_back)
        hint = f"leave that out too, or redo the work: aiox-delegate iterate {record.name} --only {named[0]}"
        raise RepositoryError(f"the work of {builders} changes lines written by a task that you left out", hint)
    unwanted = graph.with_dependents(batch.needs, named)
    return tuple(name for name in batch.order if name in unwanted)


def _failing_together(record: Record, run: Run, git: Git, stack: Stack) -> list[Finding]:
    """The scheduler has not checked this tree, because it was stopped or because tasks are left out."""
    checks = check_merges.checks_of(stack.commits)
    if not checks:
        return []
    top = stack.commits[-1].merged
    task = record.store.record(top.run)
    own = task.stored()
    installed_in = own.root if own.root.is_dir() else run.checkout
    job, checkout = task.read("job", Job), Checkout({"": git})
    start = merge_and_check.trees_of(git, record.read("batch", Batch).base)
    return merge_and_check.failing_checks(task, own, job, checks, checkout, start, {"": top.tree}, installed_in)


def _change(record: Record, run: Run, git: Git, base: str, head: str) -> Review:
    """A review that holds the change and no judgement yet. This also writes `diff.patch`."""
    checkout, start, trees = Checkout({"": git}), {"": base}, merge_and_check.trees_of(git, head)
    counts = run_dir.put_patch(run, "diff.patch", Redactor.of(record), checkout, start, trees).counts
    changes = tuple(Change.of(delta, counts[delta.path]) for delta in checkout.diff(start, trees))
    return Review(
        verdict="fail", run=run.name, trees=trees, changes=changes, checklist=(), criteria=(), checks=(), findings=()
    )


def _ruled_on(record: Record, draft: Review, ruling: Ruling) -> Review:
    """A finding keeps its id when tasks are left out, so that the caller attests the one that they read."""
    earlier = record.get("review", Review)
    known_ids = earlier.rulings.finding_ids if earlier else {}

    def review_under(rulings: Rulings) -> Review:
        return settled(draft, replace(rulings, finding_ids=rulings.finding_ids or known_ids))

    return ruling.applied(record, draft.trees, review_under)


def review_unchecked(record: Record, run: Run) -> None:
    review_run.keep(record, review(record, run, Ruling(), may_check=False))


def save(run: Run) -> str:
    """Keeps a rejected batch's work under a ref. The user's tree was never touched, so there is nothing to undo."""
    git = Git.discover(run.checkout)
    git.set_refs({run.ref("saved"): starting_point.branch_head(git, run.name)})
    return run.ref("saved")
