"""The changes of a task record's state, and its text on disk.

Where a function takes the `old` bytes of a file, the result keeps that file's layout.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.text import shorten
from aiox_delegate.system.read_input import decode, load_json
from aiox_delegate.tasks.gates import requirements
from aiox_delegate.tasks.gates.requirements import (
    MAX_NOTE,
    STAGES,
    Artifact,
    Entered,
    Gate,
    GateStatus,
    PayloadEvidence,
    Stage,
    TaskRecord,
    before,
)
from aiox_delegate.tasks.json_file import rewrite_json

_Entry = TypeVar("_Entry")

_BUS_STATUS = {"blocked": "paused", "completed": "completed", "canceled": "failed"}


# Every way in which a task record changes. Entries are updated or appended, never removed.


def note(text: str) -> str:
    """Text fit for a record: one short line."""
    return shorten(" ".join(text.split()), MAX_NOTE)


def pending_gate(stage: Stage) -> Gate:
    return Gate(before(stage), stage, required_artifacts=requirements.STANDARD_KINDS[stage])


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
    judges = [
        stage
        for stage in requirements.OWNERS
        if new.status == "final" and new.kind in requirements.STANDARD_KINDS[stage]
    ]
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


# Task records, their index, artifact envelopes and `state.json`, to and from text.


class Envelope(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    artifact_id: str
    seq: int
    task_id: str
    mission_id: str | None = None
    agent_id: str
    produced_at: str
    kind: str
    summary: str = ""
    refs: tuple[str, ...] = ()
    payload: dict[str, Any]


def read_record(data: bytes, source: str) -> TaskRecord:
    try:
        return msgspec.convert(_load(data, source), TaskRecord)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{source} is not a valid task record: {error}", "correct that field") from error


def write_record(record: TaskRecord, old: bytes | None) -> bytes:
    if old is None:
        return _write(_without_nulls(_fields(record)), None)
    was = read_record(old, record.task_id)
    return _write(_carry_over(_load(old, record.task_id), _fields(was), _fields(record)), old)


def _fields(record: TaskRecord) -> dict[str, Any]:
    """The fields for which the record's own schema has a place."""
    fields: dict[str, Any] = msgspec.to_builtins(record)
    if record.schema_version is not None:
        del fields["stage_history"]
        fields["artifacts"] = [{key: each[key] for key in ("kind", "ref", "status")} for each in fields["artifacts"]]
    return fields


def _carry_over(data: Any, was: Any, now: Any) -> Any:
    """`data` with the changes from `was` to `now`. Keys that it leaves out, or that we do not know, stay so."""
    if was == now:
        return data
    if isinstance(data, dict) and was:
        return data | {key: _carry_over(data.get(key), was[key], now[key]) for key in now if was[key] != now[key]}
    if isinstance(data, list):
        return [_carry_over(*member) for member in zip_longest(data, was, now)][: len(now)]
    return _without_nulls(now)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(member) for key, member in value.items() if member is not None}
    return [_without_nulls(member) for member in value] if isinstance(value, list | tuple) else value


def index_entries(data: bytes | None) -> list[dict[str, Any]] | None:
    """The index's entries, or None if the index is absent or damaged."""
    tasks = _object(data).get("tasks")
    return tasks if isinstance(tasks, list) and all(isinstance(entry, dict) for entry in tasks) else None


def write_index(records: Mapping[str, TaskRecord], old: bytes | None) -> bytes:
    """Brings the entries of these records, given by their paths, up to date."""
    entries = index_entries(old)
    tasks = entries or []
    known = {str(entry.get(key)): entry for key in ("task_id", "path") for entry in tasks}
    for path, record in records.items():
        entry = known.get(path) or known.get(record.task_id)
        if entry is None:
            entry = {}
            tasks.append(entry)
        facts = {name: getattr(record, name) for name in ("title", "status", "stage", "priority", "updated_at")}
        entry |= _without_nulls({"task_id": record.task_id, "path": path, **facts})
    return _write({"tasks": tasks}, None) if entries is None else _write(_object(old) | {"tasks": tasks}, old)


def read_envelope(data: bytes | None) -> Envelope | None:
    try:
        return msgspec.convert(_object(data), Envelope)
    except (msgspec.ValidationError, UnicodeError):
        return None


def write_envelope(envelope: Envelope) -> bytes:
    try:
        return _write(msgspec.to_builtins(envelope), None)
    except ValueError as error:
        raise InputError("the payload holds NaN or an infinite number", "write it as text or null") from error


def read_evidence(data: bytes) -> PayloadEvidence:
    """An envelope, or a report that is its own payload."""
    try:
        found = _load(data, "the file")
    except InputError as error:
        return PayloadEvidence(damage=error.message)
    if not isinstance(found, dict):
        return PayloadEvidence()
    if isinstance(found.get("payload"), dict):
        return PayloadEvidence(found["payload"], found.get("task_id"), found.get("kind"))
    return PayloadEvidence(found)


def latest_seq(state: bytes | None) -> int:
    seq = _object(state).get("latest_seq")
    return seq if isinstance(seq, int) else 0


def write_state(record: TaskRecord, envelopes: Sequence[tuple[str, Envelope]], old: bytes | None) -> bytes:
    """`envelopes` are all that the task has, each with its path, oldest first."""
    state = _object(old)
    listed = state.get("artifacts")
    artifacts = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    known = {str(entry.get("seq")) for entry in artifacts}
    artifacts += [
        {"seq": each.seq, "kind": each.kind, "path": path, "summary": each.summary, "produced_at": each.produced_at}
        for path, each in envelopes
        if str(each.seq) not in known
    ]
    path, newest = envelopes[-1]
    facts = {
        "task_id": record.task_id,
        "mission_id": record.mission_id,
        "updated_at": record.updated_at,
        "latest_seq": max(newest.seq, latest_seq(old)),
        "latest_artifact": path,
        "status": _BUS_STATUS.get(record.status, "active"),
        "artifacts": artifacts,
    }
    return _write(state | _without_nulls(facts), old if state else None)


def _load(data: bytes, source: str) -> Any:
    return load_json(decode(data, source), source)


def _object(data: bytes | None) -> dict[str, Any]:
    """Empty if the file is absent or damaged."""
    try:
        found = _load(data or b"", "")
    except InputError:
        return {}
    return found if isinstance(found, dict) else {}


def _write(data: Any, old: bytes | None) -> bytes:
    text = (
        rewrite_json(old.decode(), data)
        if old
        else json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    )
    return text.encode(errors="backslashreplace")
