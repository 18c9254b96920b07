"""Making one review of the reviews of a batch's tasks. This reads no file and runs nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from aiox_delegate.merging.batch_branch import ALREADY, BEHIND_BLOCKED, TaskState
from aiox_delegate.model.errors import some
from aiox_delegate.model.review import STANDARD_ITEMS, Finding, Item, Outcome, Review, outcome, undecided, worst
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import plural
from aiox_delegate.reports import executor_report
from aiox_delegate.reports.batch_hints import BLOCKED_TASK
from aiox_delegate.verdict.items import checks, execution

Parts = Mapping[str, Review]  # The review of each task that would land, by the task's id.


def combined(whole: Review, run: Run, states: Sequence[TaskState], parts: Parts, broken: Sequence[Finding]) -> Review:
    """The batch's review before any ruling. Each item is as bad as it is in the worst task.

    `broken` holds the checks that fail on the tree of all these tasks together.
    """
    outcomes = {item_id: _across_tasks(item_id, parts) for item_id in _item_ids(parts)}
    staying = [state for state in states if state.id not in whole.left_out]
    outcomes[execution.ID] = _execution(run, staying, outcomes[execution.ID])
    if broken:
        together = [replace(finding, item=checks.ID) for finding in broken]
        outcomes[checks.ID] = outcome(checks.ID, [*together, *outcomes[checks.ID].findings], "")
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
    joint = "/" if finding.item == "criteria" else ": "  # A criterion's finding starts with the criterion's id.
    return replace(finding, message=name + joint + finding.message, task=name)


def _execution(run: Run, states: Sequence[TaskState], of_tasks: Outcome) -> Outcome:
    """A task that is not done does not keep the others from landing, but the caller has to have seen it."""
    findings = []
    for state in states:
        said = f"task {state.id} is {state.status}: {state.reason}"
        if state.status == "blocked" and state.run:
            findings.append(Finding(execution.ID, None, said, "open", rule=BLOCKED_TASK, task=state.id))
        elif state.status == "blocked" or state.reason == BEHIND_BLOCKED:
            findings.append(Finding(execution.ID, None, said, "open", rule="task-not-run", task=state.id))
    integrated = sum(state.status == "integrated" for state in states)
    if run.status not in ("completed", "blocked"):
        findings.append(Finding(execution.ID, None, f"the batch is {run.status}", rule="batch-unfinished"))
    elif not integrated:
        message = "no task would land, because none is integrated"
        findings.append(Finding(execution.ID, None, message, rule="nothing-integrated"))
    return outcome(execution.ID, [*findings, *of_tasks.findings], f"{plural(integrated, 'task')} integrated")


def _notes(states: Sequence[TaskState], left_out: Sequence[str]) -> list[str]:
    skipped = [state for state in states if state.status == "skipped" and state.reason != BEHIND_BLOCKED]
    finished = {state.id for state in skipped if (state.reason or "").startswith(ALREADY)}
    shelved = [state.id for state in skipped if state.id not in finished]
    groups = {
        "tasks left out by --without": list(left_out),
        "tasks skipped as already finished": [state.id for state in skipped if state.id in finished],
        "tasks skipped as shelved, or as depending on a shelved task": shelved,
        "tasks not done yet": [state.id for state in states if state.status == "pending"],
    }
    return [f"{heading}: {some(names, 20)}" for heading, names in groups.items() if names]
