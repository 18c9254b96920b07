"""One decision a run: what accepting, rejecting and iterating hold and require."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from aiox_delegate.changes import leftovers, observe, worktree
from aiox_delegate.model.errors import InputError, RepositoryError
from aiox_delegate.model.intent import Intent
from aiox_delegate.model.run import Decision, Run
from aiox_delegate.store import redactor
from aiox_delegate.store.records import Record


@contextmanager
def exclusively(record: Record) -> Iterator[Run]:
    """Holds the run's tree and the user's, always in that order."""
    run = observe.ended(record)
    with redactor.in_errors(record), ExitStack() as locks:
        for root in dict.fromkeys((run.root, run.checkout)):
            locks.enter_context(record.store.lock_tree(root))
        if run.in_worktree:
            worktree.reconnect(record.store, run.root)
        yield leftovers.clear_leftovers(record, observe.seal(record))


def require_undecided(record: Record, run: Run, wanted: Decision) -> Intent | None:
    """Gives the intent of an earlier try at the same decision, if one was cut short."""
    if run.kind == "audit":
        problem = "a review made with --base cannot be accepted or rejected"
        raise InputError(problem, "merge or close the branch as usual")
    if run.kind == "best-of" and run.next is None:
        raise RepositoryError(f"the candidates of {run.name} were never ranked", f"rank them: aiox-review {run.name}")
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
        problem = f"{run.name} is half {intent.decision}, because that command was cut short"
        raise RepositoryError(problem, f"finish it: aiox-review {run.name} --{option}")
    return intent
