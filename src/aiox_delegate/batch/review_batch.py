"""A batch's review: its tasks' reviews made into one, over the change on its branch."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from aiox_delegate.batch import batch_branch, integrator
from aiox_delegate.batch.batch_branch import TaskState
from aiox_delegate.batch.integrator import Stack, Stacker
from aiox_delegate.model import task_order
from aiox_delegate.model.batch import Batch
from aiox_delegate.model.errors import RepositoryError, StillRunningError, some
from aiox_delegate.model.review import (
    STANDARD_ITEMS,
    Change,
    Finding,
    Item,
    Outcome,
    Review,
    Rulings,
    outcome,
    undecided,
    worst,
)
from aiox_delegate.model.rulings import settled
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import plural
from aiox_delegate.run import after_attempt
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import worktree
from aiox_delegate.verdict import executor_report, merging, review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.items import checks, work
from aiox_delegate.verdict.next_step import BLOCKED_TASK

Parts = Mapping[str, Review]  # The review of each task that would land, by the task's id.


def review(
    record: Record, run: Run, ruling: Ruling, *, judge: str | None = None, rerun: bool = False, may_check: bool = True
) -> Review:
    batch, states = record.batch.read(), _settled_states(record)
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
    parts = {name: task.review.read() for name, task in tasks.items()}
    is_unchecked = head != record.fully_checked.get()
    broken = _failing_together(record, run, git, stack) if may_check and is_unchecked else []
    whole = replace(_change(record, run, git, batch.base, head), left_out=left_out, last_merge=head)
    return _ruled_on(record, _combined(whole, run, states, parts, broken), ruling)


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
    unwanted = task_order.with_dependents(batch.needs, named)
    return tuple(name for name in batch.order if name in unwanted)


def _failing_together(record: Record, run: Run, git: Git, stack: Stack) -> list[Finding]:
    """The scheduler has not checked this tree, because it was stopped or because tasks are left out."""
    checks = integrator.checks_of(stack.commits)
    if not checks:
        return []
    top = stack.commits[-1].merged
    task = record.store.record(top.run)
    own = task.stored()
    installed_in = own.root if own.root.is_dir() else run.checkout
    job, checkout = task.job.read(), Checkout({"": git})
    start = merging.trees_of(git, record.batch.read().base)
    return merging.failing_checks(task, own, job, checks, checkout, start, {"": top.tree}, installed_in)


def _change(record: Record, run: Run, git: Git, base: str, head: str) -> Review:
    """A review that holds the change and no judgement yet. This also writes `diff.patch`."""
    checkout, start, trees = Checkout({"": git}), {"": base}, merging.trees_of(git, head)
    counts = run_dir.put_patch(run, "diff.patch", Redactor.of(record), checkout, start, trees).counts
    changes = tuple(Change.of(delta, counts[delta.path]) for delta in checkout.diff(start, trees))
    return Review(
        verdict="fail", run=run.name, trees=trees, changes=changes, checklist=(), criteria=(), checks=(), findings=()
    )


def _ruled_on(record: Record, draft: Review, ruling: Ruling) -> Review:
    """A finding keeps its id when tasks are left out, so that the caller attests the one that they read."""
    earlier = record.review.get()
    known_ids = earlier.rulings.finding_ids if earlier else {}

    def review_under(rulings: Rulings) -> Review:
        return settled(draft, replace(rulings, finding_ids=rulings.finding_ids or known_ids))

    return ruling.applied(record, draft.trees, review_under)


def review_unchecked(record: Record, run: Run) -> None:
    review_run.keep(record, review(record, run, Ruling(), may_check=False))


def save(run: Run) -> str:
    """Keeps a rejected batch's work under a ref. The user's tree was never touched, so there is nothing to undo."""
    git = Git.discover(run.checkout)
    git.set_refs({run.ref("saved"): worktree.branch_head(git, run.name)})
    return run.ref("saved")


def _combined(whole: Review, run: Run, states: Sequence[TaskState], parts: Parts, broken: Sequence[Finding]) -> Review:
    """The batch's review before any ruling. Each item is as bad as it is in the worst task.

    `broken` holds the checks that fail on the tree of all these tasks together.
    """
    outcomes = {item_id: _across_tasks(item_id, parts) for item_id in _item_ids(parts)}
    staying = [state for state in states if state.id not in whole.left_out]
    outcomes[work.EXECUTION] = _execution(run, staying, outcomes[work.EXECUTION])
    if broken:
        together = [replace(finding, item=checks.CHECKS) for finding in broken]
        outcomes[checks.CHECKS] = outcome(checks.CHECKS, [*together, *outcomes[checks.CHECKS].findings], "")
    review = replace(
        whole,
        checklist=tuple(each.item for each in outcomes.values()),
        findings=tuple(finding for each in outcomes.values() for finding in each.findings),
        notes=tuple(_notes(states, whole.left_out)),
    )
    return _with_lists(review, parts)


def _item_ids(parts: Parts) -> list[str]:
    found = dict.fromkeys(STANDARD_ITEMS)
    for part in parts.values():
        found |= dict.fromkeys(item.id for item in part.checklist)
    return list(found)


def _with_lists(review: Review, parts: Parts) -> Review:
    criteria, admissions, notes = [], [], list(review.notes)
    for name, part in parts.items():
        criteria += [replace(each, id=f"{name}/{each.id}") for each in part.criteria]
        admissions += [f"{name}: {said}" for said in part.admissions]
        notes += [f"{name}: {note}" for note in part.notes]
    reviews = parts.values()
    return replace(
        review,
        criteria=tuple(criteria),
        steps=tuple(step.of_task(name) for name, part in parts.items() for step in part.steps),
        admissions=tuple(admissions),
        executor_report=_reports(parts),
        unexecuted=_unexecuted(parts),
        notes=tuple(notes),
        checks=tuple(check for part in reviews for check in part.checks),
        confinement=next((part.confinement for part in reviews if part.confinement), None),
        new_dependencies=tuple(name for part in reviews for name in part.new_dependencies),
        claims=tuple(claim for part in reviews for claim in part.claims),
    )


def _reports(parts: Parts) -> str:
    said = [f"{name}: {part.executor_report.strip()}" for name, part in parts.items() if part.executor_report.strip()]
    return executor_report.bounded("\n\n".join(said))


def _unexecuted(parts: Parts) -> dict[str, tuple[int, ...]]:
    """A task's line numbers hold only in a file that no other task changed."""
    authors = Counter(change.path for part in parts.values() for change in part.changes)
    found = {path: lines for part in parts.values() for path, lines in part.unexecuted.items()}
    return {path: lines for path, lines in found.items() if authors[path] == 1}


def _across_tasks(item_id: str, parts: Parts) -> Outcome:
    items = {name: item for name, part in parts.items() for item in part.checklist if item.id == item_id}
    if not items:
        return undecided(item_id, "no task was integrated")
    findings, unexplained = [], []
    for name, item in items.items():
        own = [_of_task(name, finding) for finding in parts[name].findings if finding.item == item_id]
        findings += own
        if item.status == "open" and not any(finding.status == "open" for finding in own):
            unexplained.append(Finding(item_id, None, f"{name}: {item.evidence}", "open", task=name))
    if findings:  # Settling one task's finding must not settle a task whose item is open with no finding.
        findings += unexplained
    status = worst(item.status for item in items.values())
    worst_tasks = [name for name, item in items.items() if item.status == status]
    first = items[worst_tasks[0]]
    evidence = f"in {len(worst_tasks)} of {plural(len(parts), 'task')}; {worst_tasks[0]}: {first.evidence}"
    return Outcome(Item(item_id, status, evidence, first.by), tuple(findings))


def _of_task(name: str, finding: Finding) -> Finding:
    if finding.criterion:  # Its message starts with the id, which a batch spells `TASK/ID`.
        return replace(finding, message=f"{name}/{finding.message}", criterion=f"{name}/{finding.criterion}", task=name)
    return replace(finding, message=f"{name}: {finding.message}", task=name)


def _execution(run: Run, states: Sequence[TaskState], of_tasks: Outcome) -> Outcome:
    """A task that is not done does not keep the others from landing, but the caller has to have seen it."""
    findings = []
    for state in states:
        said = f"task {state.id} is {state.status}: {state.reason}"
        if state.status == "blocked" and state.run:
            blocked = Finding(work.EXECUTION, None, said, "open", rule=BLOCKED_TASK, task=state.id)
            findings.append(replace(blocked, remedy="setup") if state.run.lacks_setup else blocked)
        elif state.status == "blocked" or state.skipped_as == "held-up":
            findings.append(Finding(work.EXECUTION, None, said, "open", rule="task-not-run", task=state.id))
    integrated = sum(state.status == "integrated" for state in states)
    if run.status not in ("completed", "blocked"):
        findings.append(Finding(work.EXECUTION, None, f"the batch is {run.status}", rule="batch-unfinished"))
    elif not integrated:
        message = "no task would land, because none is integrated"
        findings.append(Finding(work.EXECUTION, None, message, rule="nothing-integrated"))
    return outcome(work.EXECUTION, [*findings, *of_tasks.findings], f"{plural(integrated, 'task')} integrated")


def _notes(states: Sequence[TaskState], left_out: Sequence[str]) -> list[str]:
    finished = [state.id for state in states if state.skipped_as == "finished"]
    shelved = [state.id for state in states if state.skipped_as == "shelved"]
    groups = {
        "tasks left out by --without": list(left_out),
        "tasks skipped as already finished": finished,
        "tasks skipped as shelved, or as depending on a shelved task": shelved,
        "tasks not done yet": [state.id for state in states if state.status == "pending"],
    }
    return [f"{heading}: {some(names, 20)}" for heading, names in groups.items() if names]
