"""Delegating, reviewing and deciding a `.agent/tasks` record, as its `/start-task` and `/ship` workflows.

Each function takes the record's path, and may be called again with the same run.
"""

import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, PolicyError
from aiox_delegate.model.text import plural
from aiox_delegate.store.secrets.find_secrets import redact
from aiox_delegate.tasks.gates import records, requirements
from aiox_delegate.tasks.gates.files import TaskFiles, editing, inside
from aiox_delegate.tasks.gates.requirements import (
    KINDS,
    WORK,
    Artifact,
    Facts,
    Kind,
    Lack,
    Payload,
    Stage,
    TaskRecord,
    transition,
)

START, SHIP = "/start-task", "/ship"

# A task has one of each of these at a time.
_SINGLE = ("spec", "architecture", "plan", "implementation", "review")


def planned_scope(record: Path) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The allowed paths, forbidden paths and validation commands of the final plan."""
    task = TaskFiles(record)
    files = task.evidence_of(task.record.final("plan"))
    for ref, found in files.items():
        if found.damage:
            raise InputError(f"the plan {ref} is damaged: {found.damage}", "restore it, or attach a new plan")
    return requirements.planned(task.record, files)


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
            task.record = records.supersede(task.record, [old for old in _work(task) if old not in ours])
            if not ours:
                task.record = records.reopen(task.record, requirements.SHIPPING, "the task was delegated again")
            task.record = replace(task.record, status="active")
    if refusal:
        raise refusal


def _open_for_work(task: TaskFiles, facts: Facts) -> PolicyError | None:
    require_open(task.record)
    first = requirements.due(task.record, facts)[0]
    if first in requirements.SHIPPING:
        return None
    if first == "implement":
        return check(task, first, START, facts)
    refusal = out_of_turn(task.record, first)
    task.record = records.mark(task.record, "implement", "blocked", (), by=START, at=task.at, reason=refusal.message)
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
        add_envelope(task, "implementation", work, SHIP, f"{plural(len(changed), 'path')} changed by {run}")
        outcome = "failed" if checks else "not_run"
        if validated:
            outcome = "passed"
        results = [{"command": redact(command), "exit_code": code} for command, code in checks]
        validation = {"run": run, "tree": tree, "status": outcome, "commands": results, "review_verdict": verdict}
        summary = f"{plural(len(checks), 'check')}: {outcome}"
        add_envelope(task, "validation", validation, SHIP, summary, only=True)
        _check_gates_of_the_work(task)


def _check_gates_of_the_work(task: TaskFiles) -> None:
    facts = facts_of(task)
    if requirements.due(task.record, facts)[0] not in requirements.SHIPPING:
        return
    refusal = check(task, "validate", SHIP, facts)
    if refusal:
        return
    gate = task.record.gate("review")
    if gate is None or gate.status != "waived":
        check(task, "review", SHIP, facts)


def check_complete(record: Path, *, waived_validation: str | None = None, run: str | None = None) -> None:
    """Raises what `complete` would, leaving out what `start` and `record_review` have yet to supply. Writes nothing.

    With `run`, a failed validation by another run is no obstacle, since this run's will replace it.
    """
    task = TaskFiles(record)
    if task.record.stage == "done":
        return
    require_open(task.record)
    facts = facts_of(task)
    due = requirements.due(task.record, facts)
    if due[0] not in requirements.SHIPPING and (due[0], task.record.stage) != ("implement", "plan"):
        raise out_of_turn(task.record, due[0])
    still_to_come = set(WORK)
    if _is_validated(task, run) and not waived_validation:
        still_to_come.remove("validation")
    for stage in requirements.SHIPPING:
        if stage in due:
            is_waived = stage == "review" and bool(waived_validation)
            _require_no_lack(task, stage, facts, still_to_come, is_waived=is_waived)


def _is_validated(task: TaskFiles, run: str | None) -> bool:
    work = _work_of(task, run) if run else task.record.final(*WORK)
    return any(each.kind == "validation" for each in work)


def _require_no_lack(
    task: TaskFiles, stage: Stage, facts: Facts, still_to_come: Collection[str], *, is_waived: bool
) -> None:
    lacks = [lack for lack in requirements.judge(task.record, stage, facts).lacks if lack.kind not in still_to_come]
    if is_waived:
        lacks = [lack for lack in lacks if not lack.waivable]
    if lacks:
        raise closed_gate(task.record, stage, lacks)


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
        require_open(task.record)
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
        add_envelope(task, "review", review, SHIP, summary)
        refusal = None
        for stage in requirements.due(task.record, facts_of(task)):
            if refusal := _ship(task, stage, waived_validation):
                break
    if refusal:
        raise refusal
    return task.paths()


def _ship(task: TaskFiles, stage: Stage, waived_validation: str | None) -> PolicyError | None:
    if stage not in requirements.SHIPPING:
        return out_of_turn(task.record, stage)
    if stage == "review" and waived_validation:
        waive(task, stage, SHIP, redact(waived_validation))
        return None
    return check(task, stage, SHIP, facts_of(task))


def reject(record: Path, *, run: str) -> None:
    """Supersedes what the run left. The stage stays."""
    with editing(record) as task:
        if not task.record.closed:
            task.record = records.supersede(task.record, _work_of(task, run))


def block(record: Path, *, reason: str) -> None:
    """The stage stays. The record has no field for the reason, so a handoff holds it."""
    with editing(record) as task:
        if not task.record.closed:
            add_envelope(task, "handoff", {"blocked": redact(reason)}, SHIP, f"Blocked: {reason}")
            task.record = replace(task.record, status="blocked")


def _work(task: TaskFiles) -> list[Artifact]:
    return [each for each in task.record.artifacts if each.kind in WORK and each.status != "superseded"]


def _work_of(task: TaskFiles, run: str) -> list[Artifact]:
    return [each for each in _work(task) if task.payload(each.ref).get("run") == run]


def _completed_by(task: TaskFiles, run: str) -> bool:
    return task.record.stage == "done" and bool(_work_of(task, run))


# The steps that delegation and the `task` commands share: adding evidence, and checking or waiving a gate.


def facts_of(task: TaskFiles, *, scope: bool = False, checks: bool = False, assume_done: Collection[str] = ()) -> Facts:
    return Facts(task.files(), task.unfinished(assume_done), scope, checks)


def command(record: TaskRecord, verb: str, *words: str) -> str:
    return shlex.join(("aiox-delegate", "task", verb, record.task_id, *words))


def advance_command(record: TaskRecord, stage: Stage) -> str:
    return command(record, "advance", "--to", stage, "--as", requirements.OWNERS[stage][0])


def require_open(record: TaskRecord) -> None:
    if record.closed:
        state = "canceled" if record.status == "canceled" else "completed"
        raise PolicyError(f"task {record.task_id} is {state}", "create a task for further work: aiox-delegate task new")


def out_of_turn(record: TaskRecord, first: Stage) -> PolicyError:
    message = f"task {record.task_id} has still to pass {transition(first)}"
    return PolicyError(message, advance_command(record, first))


def closed_gate(record: TaskRecord, stage: Stage, lacks: Sequence[Lack]) -> PolicyError:
    message = f"task {record.task_id} cannot pass {transition(stage)}: {'; '.join(lack.message for lack in lacks)}"
    return PolicyError(message, _remedy(record, stage, lacks[0]))


def _remedy(record: TaskRecord, stage: Stage, lack: Lack) -> str:
    if lack.kind not in KINDS:
        return {
            "spec": f"add it to the record, or for a source: {command(record, 'attach', 'spec', '--ref')} FILE",
            "implement": "finish its dependencies, and give the plan or the delegation --allow and --check",
        }.get(stage, "correct required_artifacts in the record")
    attach = command(record, "attach", lack.kind)
    if lack.kind == "architecture":
        return f"{attach} --ref FILE, then {command(record, 'approve', '--approved-by')} NAME"
    if requirements.may_set_aside(record, stage, lack.kind):
        waive = command(record, "waive", "--not-applicable", lack.kind, "--as", requirements.OWNERS[stage][0])
        return f"{attach} --ref FILE, or {waive} --reason TEXT"
    return f"{attach} --payload JSON" if lack.kind in WORK else f"{attach} --ref FILE"


def add(task: TaskFiles, artifact: Artifact, *, supersede: bool = False) -> None:
    """A final artifact supersedes those that it replaces; with `supersede`, all others of its kind."""
    record = task.record
    live = [old for old in record.artifacts if old.status != "superseded"]
    stale = _superseded_by(artifact, live, task, whole_kind=supersede)
    if artifact.kind == "implementation" and any(old.status == "final" for old in stale):
        stale += [old for old in live if old.kind in ("validation", "review")]
        record = records.reopen(record, requirements.SHIPPING, "the implementation changed")
    record = records.supersede(record, stale)
    task.record = records.attach(record, artifact)


def _superseded_by(new: Artifact, live: Sequence[Artifact], task: TaskFiles, *, whole_kind: bool) -> list[Artifact]:
    others = [old for old in live if old.kind == new.kind and old.ref != new.ref]
    if whole_kind:
        return others
    if new.status != "final":
        return []
    return [old for old in others if _replaces(task, new, old)]


def _replaces(task: TaskFiles, new: Artifact, old: Artifact) -> bool:
    if new.kind == "validation":  # A passing lint must not hide a failing test.
        return set(requirements.payload_commands(task.payload(old.ref))) <= set(
            requirements.payload_commands(task.payload(new.ref))
        )
    return new.kind in _SINGLE


def add_envelope(task: TaskFiles, kind: Kind, payload: Payload, by: str, summary: str, *, only: bool = False) -> str:
    summary = records.note(redact(summary))
    ref = task.envelope(kind, payload, by, summary)
    add(task, Artifact(kind, ref, "final", by, task.at, summary), supersede=only)
    return ref


def check(task: TaskFiles, stage: Stage, by: str, facts: Facts) -> PolicyError | None:
    """Marks the gate passed or blocked. The refusal is returned, to be raised once the mark is saved."""
    found = requirements.judge(task.record, stage, facts)
    reason = redact("; ".join([lack.message for lack in found.lacks] or found.set_aside)) or "every requirement is met"
    task.record = records.mark(
        task.record, stage, "blocked" if found.lacks else "passed", found.refs, by=by, at=task.at, reason=reason
    )
    return closed_gate(task.record, stage, found.lacks) if found.lacks else None


def waive(task: TaskFiles, stage: Stage, by: str, reason: str) -> None:
    found = requirements.judge(task.record, stage, facts_of(task))
    if binding := [lack for lack in found.lacks if not lack.waivable]:
        raise closed_gate(task.record, stage, binding)
    payload = {
        "waived": transition(stage),
        "reason": reason,
        "unmet": [lack.message for lack in found.lacks],
        "evidence": list(found.refs),
    }
    ref = add_envelope(task, "decision", payload, by, f"{transition(stage)} waived: {reason}")
    task.record = records.mark(
        task.record,
        stage,
        "waived",
        [*found.refs, ref],
        by=by,
        at=task.at,
        reason="; ".join((*found.set_aside, reason)),
    )
