"""Every way in which a task record changes. Entries are updated or appended, never removed."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from msgspec.structs import replace

from aiox_delegate.model import gates
from aiox_delegate.model.task_record import (
    MAX_NOTE,
    STAGES,
    Artifact,
    Entered,
    Gate,
    GateStatus,
    Stage,
    TaskRecord,
    before,
)
from aiox_delegate.model.text import shorten

_Entry = TypeVar("_Entry")


def note(text: str) -> str:
    """Text fit for a record: one short line."""
    return shorten(" ".join(text.split()), MAX_NOTE)


def pending_gate(stage: Stage) -> Gate:
    return Gate(before(stage), stage, required_artifacts=gates.STANDARD_KINDS[stage])


def mark(
    record: TaskRecord, stage: Stage, status: GateStatus, refs: Sequence[str], *, by: str, at: str, reason: str
) -> TaskRecord:
    """Records a check of the gate. Clearing the next gate is the only way forward."""
    old = record.gate(stage)
    new = replace(old or pending_gate(stage), status=status, evidence_refs=tuple(refs), checked_by=by)
    new = replace(new, reason=note(reason))
    if new != old:
        new = replace(new, checked_at=at)
        record = replace(record, gates=_with(record.gates, new, in_place_of=old))
    if new.cleared and record.stage == before(stage):
        return _enter(record, stage, refs, at)
    return record


def _with(entries: Sequence[_Entry], new: _Entry, *, in_place_of: _Entry | None) -> tuple[_Entry, ...]:
    """An entry that takes no other's place goes last."""
    if in_place_of is None:
        return (*entries, new)
    return tuple(new if each is in_place_of else each for each in entries)


def _enter(record: TaskRecord, stage: Stage, refs: Sequence[str], at: str) -> TaskRecord:
    record = replace(record, stage=stage, stage_history=(*record.stage_history, Entered(stage, at, tuple(refs))))
    if stage == "done":
        return replace(record, status="completed")
    return record if record.status in ("blocked", "canceled") else replace(record, status="active")


def attach(record: TaskRecord, new: Artifact) -> TaskRecord:
    """Adds the artifact, or makes its draft final. The gates that judge its kind must then be checked again."""
    old = _already_attached(record, new)
    if old and (old.status == "final" or new.status == "draft"):
        return record
    entry = replace(old, status="final") if old else new
    record = replace(record, artifacts=_with(record.artifacts, entry, in_place_of=old))
    judges = [stage for stage in gates.OWNERS if new.status == "final" and new.kind in gates.STANDARD_KINDS[stage]]
    return reopen(record, judges, f"a new {new.kind} artifact is to be checked")


def _already_attached(record: TaskRecord, new: Artifact) -> Artifact | None:
    for old in record.artifacts:
        if old.status != "superseded" and (old.kind, old.ref) == (new.kind, new.ref):
            return old
    return None


def supersede(record: TaskRecord, stale: Collection[Artifact]) -> TaskRecord:
    """The artifacts stay on record, and no gate rests on them any longer."""
    gone = set(stale)
    refs = {artifact.ref for artifact in gone if artifact.status == "final"}
    artifacts = tuple(replace(each, status="superseded") if each in gone else each for each in record.artifacts)
    resting = [gate.to_stage for gate in record.gates if not refs.isdisjoint(gate.evidence_refs)]
    return reopen(replace(record, artifacts=artifacts), resting, "its evidence was superseded")


def reopen(record: TaskRecord, stages: Collection[Stage], reason: str) -> TaskRecord:
    """The stage stays where it is."""
    return replace(
        record,
        gates=tuple(
            replace(gate, status="pending", reason=reason) if gate.cleared and gate.to_stage in stages else gate
            for gate in record.gates
        ),
    )


def correct(record: TaskRecord, stage: Stage, decision: str, at: str, reason: str) -> TaskRecord:
    """The one way back. `decision` is the ref of the user's approval."""
    ahead = STAGES[STAGES.index(stage) + 1 :]
    return _enter(reopen(record, ahead, note(f"stage corrected: {reason}")), stage, [decision], at)
