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
    Rulings,
    outcome,
    settle,
    settle_criterion,
    verdict_of,
    worst,
)
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import plural
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.items import execution


def review(
    record: Record, run: Run, ruling: review_run.Ruling, *, judge: str | None = None, rerun: bool = False
) -> Review:
    states = _settled_states(record)
    tasks = {
        state.id: record.store.record(state.run.name) for state in states if state.run and state.status == "integrated"
    }
    for task in tasks.values() if judge or rerun else ():
        review_run.review(task, review_run.Ruling(), judge=judge, rerun=rerun)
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
    return ruling.applied(record, trees, lambda rulings: _judged(whole, run, states, parts, rulings))


def _settled_states(record: Record) -> list[TaskState]:
    states = batch_branch.states(record)
    if running := [state.id for state in states if state.status == "running"]:
        raise StillRunningError(
            f"task {running[0]} is still running", "run the same `batch` command again, or cancel it"
        )
    return states


def _judged(whole: Review, run: Run, states: list[TaskState], parts: dict[str, Review], rulings: Rulings) -> Review:
    criteria = {
        name: [settle_criterion(replace(each, id=f"{name}/{each.id}"), rulings) for each in part.criteria]
        for name, part in parts.items()
    }
    outcomes = []
    for item_id in dict.fromkeys((*STANDARD_ITEMS, *(item.id for part in parts.values() for item in part.checklist))):
        items = {name: item for name, part in parts.items() for item in part.checklist if item.id == item_id}
        statuses = {name: item.status for name, item in items.items()}
        if item_id == "criteria":
            statuses = {name: worst(each.status for each in own) for name, own in criteria.items()}
        findings = [
            replace(finding, message=f"{name}: {finding.message}")
            for name, part in parts.items()
            for finding in part.findings
            if finding.item == item_id
        ]
        status = worst(statuses.values()) if items else "open"
        those = [name for name in statuses if statuses[name] == status]
        evidence = "no task was integrated"
        if those:
            evidence = f"in {len(those)} of {plural(len(parts), 'task')}; {those[0]}: {items[those[0]].evidence}"
        # An item may be open with no finding; one is made, so that waiving another task's failure does not settle it.
        if "open" in statuses.values() and findings and all(finding.status != "open" for finding in findings):
            findings.append(Finding(item_id, None, "left open in a task", "open"))
        found = Outcome(Item(item_id, status, evidence), tuple(findings))
        outcomes.append(settle(_execution(run, states, found) if item_id == execution.ID else found, rulings))
    return replace(
        whole,
        verdict=verdict_of(each.item for each in outcomes),
        checklist=tuple(each.item for each in outcomes),
        criteria=tuple(each for own in criteria.values() for each in own),
        findings=tuple(finding for each in outcomes for finding in each.findings),
        rulings=rulings,
    )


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
    review_run.keep(record, review(record, run, review_run.Ruling()))
    git = Git.discover(run.checkout)
    git.set_refs({run.ref("saved"): batch_branch.branch_head(git, run.name)})
    return run.ref("saved")
