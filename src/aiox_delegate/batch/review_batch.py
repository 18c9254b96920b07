"""A batch's review: its tasks' reviews, over the change on its branch."""

import tempfile

from msgspec.structs import replace

from aiox_delegate.git import patch
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.merging import batch_branch, merge_and_check
from aiox_delegate.merging.batch_branch import Batch, TaskState
from aiox_delegate.model.errors import StillRunningError
from aiox_delegate.model.review import (
    STANDARD_ITEMS,
    Change,
    Finding,
    Item,
    Outcome,
    Review,
    outcome,
    undecided,
    worst,
)
from aiox_delegate.model.rulings import settled
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import plural
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.items import execution


def review(record: Record, run: Run, ruling: Ruling, *, judge: str | None = None, rerun: bool = False) -> Review:
    states = _settled_states(record)
    tasks = {
        state.id: record.store.record(state.run.name) for state in states if state.run and state.status == "integrated"
    }
    for task in tasks.values() if judge or rerun else ():
        review_run.review(task, Ruling(), judge=judge, rerun=rerun)
    parts = {name: task.read("review", Review) for name, task in tasks.items()}
    git = Git.discover(run.checkout)
    checkout, base = Checkout({"": git}), {"": record.read("batch", Batch).base}
    trees = merge_and_check.trees_of(git, batch_branch.branch_head(git, run.name))
    with tempfile.TemporaryFile() as file:
        counts = patch.write(checkout, base, trees, file)
        run_dir.put(run, "diff.patch", file)
    whole = Review(
        verdict="fail",
        run=run.name,
        trees=trees,
        changes=tuple(Change.of(delta, counts[delta.path]) for delta in checkout.diff(base, trees)),
        checklist=(),
        criteria=(),
        checks=tuple(check for part in parts.values() for check in part.checks),
        findings=(),
        confinement=next((part.confinement for part in parts.values() if part.confinement), None),
        new_dependencies=tuple(name for part in parts.values() for name in part.new_dependencies),
        claims=tuple(claim for part in parts.values() for claim in part.claims),
    )
    draft = _with_tasks(whole, run, states, parts)
    return ruling.applied(record, trees, lambda rulings: settled(draft, rulings))


def _settled_states(record: Record) -> list[TaskState]:
    states = batch_branch.states(record)
    if running := [state.id for state in states if state.status == "running"]:
        raise StillRunningError(
            f"task {running[0]} is still running", "run the same `batch` command again, or cancel it"
        )
    return states


def _with_tasks(whole: Review, run: Run, states: list[TaskState], parts: dict[str, Review]) -> Review:
    """The batch's review before any ruling: each item is as bad as it is in the worst task."""
    own_items = (item.id for part in parts.values() for item in part.checklist)
    outcomes = []
    for item_id in dict.fromkeys((*STANDARD_ITEMS, *own_items)):
        found = _across_tasks(item_id, parts)
        outcomes.append(_execution(run, states, found) if item_id == execution.ID else found)
    criteria = [replace(each, id=f"{name}/{each.id}") for name, part in parts.items() for each in part.criteria]
    return replace(
        whole,
        checklist=tuple(each.item for each in outcomes),
        criteria=tuple(criteria),
        findings=tuple(finding for each in outcomes for finding in each.findings),
    )


def _across_tasks(item_id: str, parts: dict[str, Review]) -> Outcome:
    items = {name: item for name, part in parts.items() for item in part.checklist if item.id == item_id}
    if not items:
        return undecided(item_id, "no task was integrated")
    joint = "/" if item_id == "criteria" else ": "  # A criterion's finding starts with the criterion's id.
    findings = []
    for name, part in parts.items():
        findings += [
            replace(each, message=name + joint + each.message) for each in part.findings if each.item == item_id
        ]
    # An item may be open with no finding. One is made, so that settling another task's finding does not settle it.
    unexplained = [
        name for name, item in items.items() if item.status == "open" and not _has_open(parts[name], item_id)
    ]
    if findings:
        findings += [Finding(item_id, None, f"{name}: {items[name].evidence}", "open") for name in unexplained]
    status = worst(item.status for item in items.values())
    those = [name for name, item in items.items() if item.status == status]
    first = items[those[0]]
    evidence = f"in {len(those)} of {plural(len(parts), 'task')}; {those[0]}: {first.evidence}"
    return Outcome(Item(item_id, status, evidence, first.by), tuple(findings))


def _has_open(part: Review, item_id: str) -> bool:
    return any(finding.item == item_id and finding.status == "open" for finding in part.findings)


def _execution(run: Run, states: list[TaskState], of_tasks: Outcome) -> Outcome:
    """A blocked task does not keep the others from landing, but the caller has to have seen it."""
    integrated = sum(state.status == "integrated" for state in states)
    blocked = (state for state in states if state.status == "blocked")
    findings = [Finding(execution.ID, None, f"task {state.id} is blocked: {state.reason}", "open") for state in blocked]
    if run.status not in ("completed", "blocked"):
        findings.append(Finding(execution.ID, None, f"the batch is {run.status}"))
    elif not integrated:
        findings.append(Finding(execution.ID, None, "no task was integrated"))
    return outcome(execution.ID, [*findings, *of_tasks.findings], f"{plural(integrated, 'task')} integrated")


def save(record: Record, run: Run) -> str:
    """For a reject. The user's tree was never touched, so there is nothing to undo."""
    review_run.keep(record, review(record, run, Ruling()))
    git = Git.discover(run.checkout)
    git.set_refs({run.ref("saved"): batch_branch.branch_head(git, run.name)})
    return run.ref("saved")
