"""What accepting, rejecting and iterating share: one decision a run, which a crash cannot leave half made."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from aiox_delegate.model.change import Delta, Entry, Snapshot, Trees
from aiox_delegate.model.errors import InputError, RepositoryError
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Decision, Run
from aiox_delegate.system import baseline, repo_state, worktree
from aiox_delegate.system.git import Git
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import runs
from aiox_delegate.workflows.reviewing import observe, review


class Intent(Struct, frozen=True, kw_only=True):
    """Written before anything changes, so that the same command can finish the job."""

    decision: Decision
    at: str = ""
    deltas: tuple[Delta, ...] = ()  # To carry out in the user's tree.
    trees: Trees = {}  # Where their new entries can be found.
    committed: dict[str, Entry | None] = {}  # What a commit of the change holds.
    may_commit: bool = False  # Whether it was checked that a commit takes none of the user's work.
    head: str | None = None  # Where the branch stood, if so.
    now: Snapshot | None = None
    exact: tuple[str, ...] = ()  # Paths that go back to just what the baseline had.
    notes: tuple[str, ...] = ()


@contextmanager
def exclusively(record: Record) -> Iterator[Run]:
    """Holds the run's tree and the user's, always in that order."""
    run = observe.ended(record)
    with ExitStack() as locks:
        for root in dict.fromkeys((run.root, run.checkout)):
            locks.enter_context(record.store.lock_tree(root))
        if run.in_worktree:
            worktree.reconnect(record.store, run.root)
        yield runs.clear_leftovers(record, observe.seal(record))


def require_undecided(record: Record, run: Run, wanted: Decision) -> Intent | None:
    """Gives the intent of an earlier try at the same decision."""
    if run.kind == "audit":
        raise InputError("a review of --base is not a run to decide on", "merge or close the branch as usual")
    if run.batch and wanted != "superseded":
        raise RepositoryError(f"{run.name} is a task of a batch", f"decide on the batch: aiox-review {run.batch}")
    if run.decision:
        hint = f"go on with its latest attempt, {record.latest().name}" if run.next else "start a new run"
        raise RepositoryError(f"{run.name} is already {run.decision}", hint)
    if observe.is_displaced(record, run):
        hint = f"its work is kept: git diff {run.ref('baseline')} {run.ref('result')}"
        raise RepositoryError(f"another run has started in this tree since {run.name}", hint)
    intent = record.get("intent", Intent)
    if intent and intent.decision != wanted:
        option = intent.decision.removesuffix("ed")
        raise RepositoryError(f"{run.name} is half {intent.decision}", f"finish it: aiox-review {run.name} --{option}")
    return intent


def keep_current_work(record: Record, run: Run) -> None:
    """Before finishing a decision that was cut short, since the user may have edited its files meanwhile."""
    surveyed = observe.survey(record.store, run, Git.discover(run.checkout))
    trees = surveyed.trees()
    surveyed.checkout.pin(run.ref(f"before-finishing-{trees[''][:12]}"), trees)


def close(record: Record, decision: Decision, **changes: object) -> review.Reviewed:
    record.update(decision=decision, **changes)
    return tidy(record)


def tidy(record: Record) -> review.Reviewed:
    """The last step of a decision, and all that repeating one has left to do."""
    run = record.load()
    members = record.attempts()
    if run.kind == "batch":
        from aiox_delegate.workflows.batches import batch_state

        for task in batch_state.task_runs(record):
            members.append(member := record.store.record(task.name))
            if task.status == "lost":
                runs.clear_leftovers(member, observe.seal(member))
            member.update(decision=task.decision or run.decision)
        git = Git.discover(run.checkout)
        if batch_state.branch(run.name) not in repo_state.checked_out_branches(git):
            git.set_refs({batch_state.branch(run.name): None})
    for member in members:
        baseline.forget(member)
    record.discard("intent")
    return review.publish(record, run, record.read("review", Review))
