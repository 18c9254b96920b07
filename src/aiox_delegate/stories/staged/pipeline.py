"""Delegating, reviewing and deciding a `.agent/tasks` record, as its `/start-task` and `/ship` workflows.

Each function takes the record's path, and may be called again with the same run.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.model import gates, record_changes
from aiox_delegate.model.artifact_payload import WORK
from aiox_delegate.model.errors import InputError, PolicyError
from aiox_delegate.model.gates import Facts
from aiox_delegate.model.task_record import Artifact, Stage
from aiox_delegate.model.text import plural
from aiox_delegate.stories.staged import gatekeeping
from aiox_delegate.stories.staged.gatekeeping import facts_of
from aiox_delegate.stories.staged.task_files import TaskFiles, editing, inside
from aiox_delegate.text.find_secrets import redact

START, SHIP = "/start-task", "/ship"


def planned_scope(record: Path) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The allowed paths, forbidden paths and validation commands of the final plan."""
    task = TaskFiles(record)
    files = task.evidence_of(task.record.final("plan"))
    for ref, found in files.items():
        if found.damage:
            raise InputError(f"the plan {ref} is damaged: {found.damage}", "restore it, or attach a new plan")
    return gates.planned(task.record, files)


def check_start(record: Path, *, checks: Sequence[str], assume_done: Collection[str] = ()) -> None:
    """Raises what `start` would, given a scope. Writes nothing."""
    task = TaskFiles(record)
    if refusal := _open_for_work(task, facts_of(task, scope=True, checks=bool(checks), assume_done=assume_done)):
        raise refusal


def start(record: Path, *, run: str, allowed: Sequence[str], checks: Sequence[str]) -> None:
    """Passes plan -> implement, or marks it blocked. What earlier runs left is superseded."""
    with editing(record) as task:
        if _completed_by(task, run):
            return
        refusal = _open_for_work(task, facts_of(task, scope=bool(allowed), checks=bool(checks)))
        if not refusal:
            ours = _work_of(task, run)
            task.record = record_changes.supersede(task.record, [old for old in _work(task) if old not in ours])
            if not ours:
                task.record = record_changes.reopen(task.record, gates.SHIPPING, "the task was delegated again")
            task.record = replace(task.record, status="active")
    if refusal:
        raise refusal


def _open_for_work(task: TaskFiles, facts: Facts) -> PolicyError | None:
    gatekeeping.require_open(task.record)
    first = gates.due(task.record, facts)[0]
    if first in gates.SHIPPING:
        return None
    if first == "implement":
        return gatekeeping.check(task, first, START, facts)
    refusal = gatekeeping.out_of_turn(task.record, first)
    task.record = record_changes.mark(
        task.record, "implement", "blocked", (), by=START, at=task.at, reason=refusal.message
    )
    return refusal


def record_review(
    record: Path,
    *,
    run: str,
    tree: str,
    diff: str,
    commits: Sequence[str],
    changed: Sequence[str],
    checks: Sequence[tuple[str, int | None]],
    validated: bool,
    verdict: str,
) -> None:
    """Records the implementation and its validation, and checks their gates. A closed gate raises nothing."""
    with editing(record) as task:
        if task.record.closed:
            return
        patch = inside(task.project, diff)
        work = {
            "run": run,
            "tree": tree,
            "diff": str(patch.relative_to(task.project)) if patch else diff,
            "commits": list(commits),
            "changed_paths": list(changed),
        }
        gatekeeping.add_envelope(task, "implementation", work, SHIP, f"{plural(len(changed), 'path')} changed by {run}")
        outcome = "failed" if checks else "not_run"
        if validated:
            outcome = "passed"
        results = [{"command": redact(command), "exit_code": code} for command, code in checks]
        validation = {"run": run, "tree": tree, "status": outcome, "commands": results, "review_verdict": verdict}
        summary = f"{plural(len(checks), 'check')}: {outcome}"
        gatekeeping.add_envelope(task, "validation", validation, SHIP, summary, only=True)
        _check_gates_of_the_work(task)


def _check_gates_of_the_work(task: TaskFiles) -> None:
    facts = facts_of(task)
    if gates.due(task.record, facts)[0] not in gates.SHIPPING:
        return
    refusal = gatekeeping.check(task, "validate", SHIP, facts)
    if refusal:
        return
    gate = task.record.gate("review")
    if gate is None or gate.status != "waived":
        gatekeeping.check(task, "review", SHIP, facts)


def check_complete(record: Path, *, waived_validation: str | None = None, run: str | None = None) -> None:
    """Raises what `complete` would, leaving out what `start` and `record_review` have yet to supply. Writes nothing.

    With `run`, a failed validation by another run is no obstacle, since this run's will replace it.
    """
    task = TaskFiles(record)
    if task.record.stage == "done":
        return
    gatekeeping.require_open(task.record)
    facts = facts_of(task)
    due = gates.due(task.record, facts)
    if due[0] not in gates.SHIPPING and (due[0], task.record.stage) != ("implement", "plan"):
        raise gatekeeping.out_of_turn(task.record, due[0])
    still_to_come = set(WORK)
    if _is_validated(task, run) and not waived_validation:
        still_to_come.remove("validation")
    for stage in gates.SHIPPING:
        if stage in due:
            is_waived = stage == "review" and bool(waived_validation)
            _require_no_lack(task, stage, facts, still_to_come, is_waived=is_waived)


def _is_validated(task: TaskFiles, run: str | None) -> bool:
    work = _work_of(task, run) if run else task.record.final(*WORK)
    return any(each.kind == "validation" for each in work)


def _require_no_lack(
    task: TaskFiles, stage: Stage, facts: Facts, still_to_come: Collection[str], *, is_waived: bool
) -> None:
    lacks = [lack for lack in gates.judge(task.record, stage, facts).lacks if lack.kind not in still_to_come]
    if is_waived:
        lacks = [lack for lack in lacks if not lack.waivable]
    if lacks:
        raise gatekeeping.closed_gate(task.record, stage, lacks)


def complete(
    record: Path,
    *,
    run: str,
    summary: str,
    attested: Sequence[str],
    waived: Sequence[str],
    reason: str | None,
    waived_validation: str | None = None,
) -> list[Path]:
    """Records the accepted review and passes review -> done. Returns every file of the task."""
    with editing(record) as task:
        if _completed_by(task, run):
            return task.paths()
        gatekeeping.require_open(task.record)
        if not any(each.kind == "implementation" for each in _work_of(task, run)):
            problem = f"task {task.record.task_id} holds no evidence of run {run}"
            raise PolicyError(problem, f"review the run first: aiox-review {run}")
        review = {
            "run": run,
            "verdict": "accepted",
            "blocking_findings": [],
            "summary": redact(summary),
            "attested": list(attested),
            "waived": list(waived),
            "reason": reason and redact(reason),
        }
        gatekeeping.add_envelope(task, "review", review, SHIP, summary)
        refusal = None
        for stage in gates.due(task.record, facts_of(task)):
            if refusal := _ship(task, stage, waived_validation):
                break
    if refusal:
        raise refusal
    return task.paths()


def _ship(task: TaskFiles, stage: Stage, waived_validation: str | None) -> PolicyError | None:
    if stage not in gates.SHIPPING:
        return gatekeeping.out_of_turn(task.record, stage)
    if stage == "review" and waived_validation:
        gatekeeping.waive(task, stage, SHIP, redact(waived_validation))
        return None
    return gatekeeping.check(task, stage, SHIP, facts_of(task))


def reject(record: Path, *, run: str) -> None:
    """Supersedes what the run left. The stage stays."""
    with editing(record) as task:
        if not task.record.closed:
            task.record = record_changes.supersede(task.record, _work_of(task, run))


def block(record: Path, *, reason: str) -> None:
    """The stage stays. The record has no field for the reason, so a handoff holds it."""
    with editing(record) as task:
        if not task.record.closed:
            gatekeeping.add_envelope(task, "handoff", {"blocked": redact(reason)}, SHIP, f"Blocked: {reason}")
            task.record = replace(task.record, status="blocked")


def _work(task: TaskFiles) -> list[Artifact]:
    return [each for each in task.record.artifacts if each.kind in WORK and each.status != "superseded"]


def _work_of(task: TaskFiles, run: str) -> list[Artifact]:
    return [each for each in _work(task) if task.payload(each.ref).get("run") == run]


def _completed_by(task: TaskFiles, run: str) -> bool:
    return task.record.stage == "done" and bool(_work_of(task, run))
