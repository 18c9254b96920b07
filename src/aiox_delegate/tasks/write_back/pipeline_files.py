"""Task records, their index, artifact envelopes and `state.json`, to and from text.

Where a function takes the `old` bytes of a file, the result keeps that file's layout.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import msgspec

from aiox_delegate.model.artifact_payload import Evidence
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task_record import TaskRecord
from aiox_delegate.text.json_layout import rewrite
from aiox_delegate.text.read_input import decode, load_json

_BUS_STATUS = {"blocked": "paused", "completed": "completed", "canceled": "failed"}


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


def read_evidence(data: bytes) -> Evidence:
    """An envelope, or a report that is its own payload."""
    try:
        found = _load(data, "the file")
    except InputError as error:
        return Evidence(damage=error.message)
    if not isinstance(found, dict):
        return Evidence()
    if isinstance(found.get("payload"), dict):
        return Evidence(found["payload"], found.get("task_id"), found.get("kind"))
    return Evidence(found)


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
        rewrite(old.decode(), data) if old else json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    )
    return text.encode(errors="backslashreplace")
