"""What the `task` commands do. Each that writes returns the task as it then stands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, PolicyError
from aiox_delegate.store.secrets.find_secrets import redact
from aiox_delegate.system.files import now
from aiox_delegate.tasks.gates import pipeline, records, requirements
from aiox_delegate.tasks.gates.files import TaskFiles, create, editing, inside, is_plain_name
from aiox_delegate.tasks.gates.pipeline import command, facts_of
from aiox_delegate.tasks.gates.requirements import (
    MAX_NOTE,
    STAGES,
    WORK,
    Artifact,
    Entered,
    Kind,
    Payload,
    Priority,
    RecordedRequirement,
    Stage,
    TaskRecord,
    transition,
)

MAX_FIELD = 4000


def new(
    folder: Path,
    task_id: str,
    *,
    title: str,
    description: str,
    criteria: Sequence[str],
    priority: Priority = "P2",
    owner: str | None = None,
    dependencies: Sequence[str] = (),
    sources: Sequence[str] = (),
    checks: Sequence[str] = (),
    architecture: bool = False,
    conditional: Sequence[Kind] = (),
) -> TaskFiles:
    for name in (task_id, *dependencies):
        _require_usable_id(name)
    if task_id in dependencies:
        raise InputError(f"task {task_id} cannot depend on itself", "leave out that --depends-on")
    if not criteria:
        raise InputError("a task needs an acceptance criterion", "add --criterion TEXT")
    texts = {"title": [title], "description": [description], "criterion": criteria, "source": sources, "check": checks}
    for name, values in texts.items():
        for value in values:
            _require_text(name, value, MAX_FIELD)
    at = now()
    record = TaskRecord(
        task_id=task_id,
        title=title,
        description=description,
        status="draft",
        stage="draft",
        priority=priority,
        owner=owner,
        acceptance_criteria=tuple(criteria),
        dependencies=tuple(dict.fromkeys(dependencies)),
        source_refs=tuple(dict.fromkeys(sources)),
        validation_commands=tuple(checks),
        architecture_required=architecture,
        required_artifacts=tuple(
            RecordedRequirement(kind, "done", conditional=True) for kind in dict.fromkeys(conditional)
        ),
        gates=tuple(map(records.pending_gate, requirements.OWNERS)),
        stage_history=(Entered("draft", at),),
        created_at=at,
    )
    task = create(record, folder)
    if replace(task.record, stage_history=record.stage_history, created_at=at, updated_at="") != record:
        raise InputError(f"task {task_id} exists already: {task.path}", "choose another id")
    return task


def _require_usable_id(name: str) -> None:
    is_reserved = name.lower() == "index" or name.lower().endswith((".schema", ".json"))
    if is_reserved or not is_plain_name(name):
        raise InputError(f"{name!r} cannot be a task's id", "use a short name with no /, such as T-001")


def attach(
    path: Path,
    kind: Kind,
    *,
    by: str,
    file: Path | None = None,
    payload: Payload | None = None,
    summary: str | None = None,
    draft: bool = False,
    supersede: bool = False,
) -> tuple[TaskFiles, str]:
    """A payload goes into an envelope; a file alone is referred to where it lies. Also returns the ref."""
    _require_text("author", by)
    if summary is not None:
        _require_text("summary", summary)
    if not (file or payload or summary):
        raise InputError("nothing to attach", "give --ref FILE, --payload JSON or --summary TEXT")
    with editing(path) as task:
        if kind in ("spec", "architecture", "plan", *WORK) or supersede:
            pipeline.require_open(task.record)
        ref = _ref_or_envelope(task, kind, by, file, payload, summary)
        is_draft = draft or kind == "architecture"  # An architecture stays a draft until it is approved.
        note = summary and records.note(summary)
        artifact = Artifact(kind, ref, "draft" if is_draft else "final", by, task.at, note)
        pipeline.add(task, artifact, supersede=supersede)
    return task, ref


def _ref_or_envelope(
    task: TaskFiles, kind: Kind, by: str, file: Path | None, payload: Payload | None, summary: str | None
) -> str:
    if file and not payload:
        return _ref(task, file)
    refs = [_ref(task, file)] if file else []
    return task.envelope(kind, payload or {"summary": summary}, by, summary or kind, refs)


def _ref(task: TaskFiles, file: Path) -> str:
    path = inside(task.project, file.absolute())
    if path is None:
        raise InputError(f"{file} is outside the project {task.project}", "move it inside, or give it as --payload")
    ref = str(path.relative_to(task.project))
    found = task.evidence(ref)
    if found is None:
        raise InputError(f"{file} is not a file", "name a file; commit ids and changed paths belong in --payload")
    if found.damage:
        raise InputError(f"{file} is damaged: {found.damage}", "correct it and attach it again")
    return ref


def approve(path: Path, *, by: str) -> TaskFiles:
    """The user's approval makes the newest architecture final."""
    _require_text("approver", by)
    with editing(path) as task:
        pipeline.require_open(task.record)
        live = [each for each in task.record.artifacts if each.kind == "architecture" and each.status != "superseded"]
        if not live or not task.evidence(live[-1].ref):
            hint = f"{command(task.record, 'attach', 'architecture', '--ref')} FILE"
            raise PolicyError(f"task {task.record.task_id} has no architecture to approve", hint)
        if live[-1].status == "draft":
            approval = {"approved": live[-1].ref, "approved_by": by}
            pipeline.add_envelope(task, "decision", approval, by, f"Architecture approved by {by}")
            pipeline.add(task, replace(live[-1], status="final"))
    return task


def advance(path: Path, *, workflow: str | None, to: Stage | None = None) -> TaskFiles:
    """Checks the next gate that is due, or each one up to `to`. Stops at the first that is closed."""
    refusal = None
    with editing(path) as task:
        facts = facts_of(task)
        stages = _stages_to_check(task.record, requirements.due(task.record, facts), to)
        owners = {stage: _owner(task.record, stage, workflow) for stage in stages}
        for stage, by in owners.items():
            refusal = pipeline.check(task, stage, by, facts)
            if refusal:
                break
            if task.record.status == "blocked":
                task.record = replace(task.record, status="active")
    if refusal:  # The refusal is raised only now, so that the closed gate is saved.
        raise refusal
    return task


def _stages_to_check(record: TaskRecord, due: Sequence[Stage], to: Stage | None) -> list[Stage]:
    if to != "done" or due:
        pipeline.require_open(record)
    stages = [stage for stage in due if STAGES.index(stage) <= STAGES.index(to or due[0])]
    if not stages and to and to != record.stage:
        raise _behind(record, to)
    return stages


def waive(path: Path, stage: Stage, *, workflow: str | None, reason: str) -> TaskFiles:
    _require_text("reason", reason)
    with editing(path) as task:
        by = _owner(task.record, stage, workflow)
        due = requirements.due(task.record, facts_of(task))
        if stage not in due:
            gate = task.record.gate(stage)
            if gate and gate.status == "waived":
                return task
            raise _behind(task.record, stage)
        pipeline.require_open(task.record)
        if due[0] != stage:
            raise pipeline.out_of_turn(task.record, due[0])
        pipeline.waive(task, stage, by, reason)
    return task


def set_aside(path: Path, kind: Kind, *, workflow: str | None, reason: str) -> TaskFiles:
    """Decides that a conditional artifact does not apply. Its gate must still be passed."""
    _require_text("reason", reason)
    with editing(path) as task:
        record = task.record
        pipeline.require_open(record)
        stage = next(
            (stage for stage in requirements.OWNERS if kind in requirements.required_kinds(record, stage)), None
        )
        if stage is None or not requirements.may_set_aside(record, stage, kind):
            problem = f"task {record.task_id} has no {kind} requirement that can be waived as not applicable"
            raise PolicyError(problem, command(record, "show"))
        decision = {"not_applicable": [kind], "reason": reason}
        pipeline.add_envelope(task, "decision", decision, _owner(record, stage, workflow), reason)
    return task


def correct(path: Path, stage: Stage, *, by: str, reason: str) -> TaskFiles:
    """Undoes an accidental write of the stage. Forwards, it crosses only gates that were cleared."""
    _require_text("approver", by)
    _require_text("reason", reason)
    with editing(path) as task:
        record = task.record
        for crossed in STAGES[STAGES.index(record.stage) + 1 : STAGES.index(stage) + 1]:
            gate = record.gate(crossed)
            if gate is None or not gate.cleared:
                raise pipeline.out_of_turn(record, crossed)
        if stage != record.stage:
            decision = {
                "corrected_from": record.stage,
                "corrected_to": stage,
                "approved_by": by,
                "reason": reason,
                "artifacts_before": len(record.artifacts),  # Tells a second, like correction from a repeat.
            }
            ref = pipeline.add_envelope(task, "decision", decision, by, f"Stage corrected to {stage}: {reason}")
            task.record = records.correct(task.record, stage, ref, task.at, reason)
    return task


def standing(task: TaskFiles) -> dict[str, Any]:
    """Where the task stands, and what its next gate lacks. Writes nothing."""
    record = task.record
    found: dict[str, Any] = {"task": record.task_id, "status": record.status, "stage": record.stage, "file": task.path}
    if record.closed:
        return found
    facts = facts_of(task)
    stage = requirements.due(record, facts)[0]
    lacks = requirements.judge(record, stage, facts).lacks
    step = pipeline.closed_gate(record, stage, lacks).hint if lacks else pipeline.advance_command(record, stage)
    return found | {"next_gate": transition(stage), "missing": [lack.message for lack in lacks], "next": step}


def _owner(record: TaskRecord, stage: Stage, workflow: str | None) -> str:
    owners = requirements.OWNERS[stage]
    name = (workflow or "").lower().removeprefix("/")
    if name not in owners:
        message = f"the gate {transition(stage)} of task {record.task_id} belongs to /{' or /'.join(owners)}"
        raise PolicyError(message, f"to act as that workflow, pass --to {stage} --as {owners[0]}")
    return f"/{name}"


def _behind(record: TaskRecord, stage: Stage) -> PolicyError:
    hint = f"if that is an accident: {command(record, 'correct', '--to', stage)} --approved-by NAME --reason TEXT"
    return PolicyError(f"task {record.task_id} stands at {record.stage}, and stages never move back", hint)


def _require_text(name: str, text: str, most: int = MAX_NOTE) -> None:
    if not text.strip():
        raise InputError(f"the {name} is empty", "say it in a few words")
    if len(text) > most:
        raise InputError(f"the {name} is over the limit of {most} characters", "attach long text as a file or payload")
    if redact(text) != text:
        raise InputError(f"the {name} holds a credential", "leave it out; a command can read it from the environment")
