"""One task's files on disk: its record, its envelopes, their `state.json`, and the index."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.text import shorten
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.store.records import records_home
from aiox_delegate.system.files import locked, now
from aiox_delegate.system.read_input import MAX_BYTES, read_bytes
from aiox_delegate.tasks.gates.records import (
    Envelope,
    index_entries,
    latest_seq,
    note,
    read_envelope,
    read_evidence,
    read_record,
    write_envelope,
    write_index,
    write_record,
    write_state,
)
from aiox_delegate.tasks.gates.requirements import Artifact, Kind, Payload, PayloadEvidence, TaskRecord, envelope_kind

TASKS = ".agent/tasks"
MAX_ID_BYTES = 200


def project_of(folder: Path) -> Path:
    """The nearest folder that holds `.agent/` or is a repository's root."""
    for each in (folder, *folder.parents):
        # An empty `.git` folder is no repository: codex's sandbox puts one in each folder that it may write to.
        if (each / ".agent").is_dir() or (each / ".git/HEAD").exists() or (each / ".git").is_file():
            return each
    return folder


def is_plain_name(name: str) -> bool:
    """Whether an id can name a file without leading anywhere else."""
    return name.isprintable() and 0 < len(name.encode()) <= MAX_ID_BYTES and name[0] != "." and "/" not in name


def inside(project: Path, ref: str | Path) -> Path | None:
    """Where a ref leads, links followed, unless that is outside the project."""
    with suppress(ValueError):
        path = Path(os.path.realpath(project / ref))
        if path.is_relative_to(project):
            return path
    return None


def records_in(folder: Path) -> dict[Path, TaskRecord]:
    """Damaged records are left out."""
    records = {path: _record_at(path) for path in sorted(folder.glob("*.json"))}
    return {path: record for path, record in records.items() if record}


def find(task: str, folder: Path) -> Path:
    """The record of a task that is given by its id or its path."""
    if task.endswith(".json") and os.path.isfile(folder / task):
        return folder / task
    tasks = project_of(folder) / TASKS
    if is_plain_name(task) and os.path.isfile(tasks / f"{task}.json"):
        return _writable(project_of(folder), f"{TASKS}/{task}.json")
    by_id = {record.task_id: path for path, record in records_in(tasks).items()}
    if task not in by_id:
        hint = shorten(choose_from(task, by_id), 200) if by_id else "create it with: aiox-delegate task new"
        raise InputError(f"there is no task {task} in {tasks}", hint)
    return by_id[task]


class TaskFiles:
    """Changes are gathered here, and nothing is written before `save`."""

    def __init__(self, path: Path, new: TaskRecord | None = None) -> None:
        self.path = Path(os.path.realpath(path))
        self.project = project_of(self.path.parent)
        self.at = now()
        self._text = None if new else read_bytes(self.path)
        self.record = new or read_record(self._text or b"", str(path))
        self._saved = None if new else self.record
        self._unsaved: dict[str, bytes] = {}
        self._evidence: dict[str, PayloadEvidence | None] = {}
        if not is_plain_name(self.record.task_id):
            raise InputError(f"{path}: the task_id cannot name a folder", "use a short id with no / or leading dot")
        self._bus = f".agent/artifacts/{self.record.task_id}"
        self._state = f"{self._bus}/state.json"
        self._index = f"{TASKS}/index.json" if self.path.parent == self.project / TASKS else None

    def evidence(self, ref: str) -> PayloadEvidence | None:
        """What the artifact says, or None unless the ref is a file inside the project."""
        if ref not in self._evidence:
            path = inside(self.project, ref)
            if path is None or not os.path.isfile(path):
                return None
            is_json = path.suffix.lower() == ".json"
            self._evidence[ref] = read_evidence(read_bytes(path)) if is_json else PayloadEvidence()
        return self._evidence[ref]

    def payload(self, ref: str) -> Payload:
        return (self.evidence(ref) or PayloadEvidence()).payload

    def files(self) -> dict[str, PayloadEvidence]:
        """The evidence of every final artifact."""
        return self.evidence_of(artifact for artifact in self.record.artifacts if artifact.status == "final")

    def evidence_of(self, artifacts: Iterable[Artifact]) -> dict[str, PayloadEvidence]:
        """What each artifact says, by its ref. An artifact with no file is left out."""
        files = {artifact.ref: self.evidence(artifact.ref) for artifact in artifacts}
        return {ref: found for ref, found in files.items() if found}

    def unfinished(self, assume_done: Collection[str] = ()) -> list[str]:
        """Dependencies that are not at `done`, each with where it stands. A missing record is not done."""
        stages = {name: self._stage_of(name) for name in self.record.dependencies if name not in assume_done}
        return [f"{name} ({stage})" for name, stage in stages.items() if stage != "done"]

    def _stage_of(self, task_id: str) -> str:
        record = _record_at(self.path.with_name(f"{task_id}.json")) if is_plain_name(task_id) else None
        if not record or record.task_id != task_id:
            record = self._neighbours.get(task_id)
        return record.stage if record else "no readable record"

    @cached_property
    def _neighbours(self) -> dict[str, TaskRecord]:
        folders = dict.fromkeys((self.project / TASKS, self.path.parent))
        by_id = {}
        for folder in folders:
            for record in records_in(folder).values():
                by_id[record.task_id] = record
        return by_id

    @cached_property
    def _envelopes(self) -> dict[str, Envelope | None]:
        """By ref, oldest first. A damaged one is None, and keeps its number."""
        paths = [path for path in _writable(self.project, self._bus).glob("*-*.json") if _number(path.name)]
        paths.sort(key=lambda path: _number(path.name))
        return {f"{self._bus}/{path.name}": read_envelope(_bytes_at(path)) for path in paths}

    def envelope(self, kind: Kind, payload: Payload, by: str, summary: str, refs: Sequence[str] = ()) -> str:
        """The ref of an envelope with this payload. One that is there already serves, unless it was superseded."""
        bus_kind = envelope_kind(kind)
        body = dict(payload) if bus_kind == kind else {**payload, "artifact_kind": kind}
        existing = self._reuse_envelope(bus_kind, body, tuple(refs))
        if existing:
            return existing
        seq = self._next_number()
        envelope = Envelope(
            artifact_id=f"{self.record.task_id}-{seq:03}-{bus_kind}",
            seq=seq,
            task_id=self.record.task_id,
            mission_id=self.record.mission_id,
            agent_id=by,
            produced_at=self.at,
            kind=bus_kind,
            summary=note(summary),
            refs=tuple(refs),
            payload=body,
        )
        ref = f"{self._bus}/{seq:03}-{bus_kind}.json"
        self._envelopes[ref] = envelope
        self._unsaved[ref] = write_envelope(envelope)
        self._evidence[ref] = read_evidence(self._unsaved[ref])
        return ref

    def _reuse_envelope(self, kind: str, payload: Payload, refs: tuple[str, ...]) -> str | None:
        statuses = {artifact.ref: artifact.status for artifact in self.record.artifacts}
        for ref, old in self._envelopes.items():
            is_same = old and (old.kind, old.payload, old.refs) == (kind, payload, refs)
            if not is_same or statuses.get(ref) == "superseded":
                continue
            if ref not in statuses:  # A killed command left this file, and may not have noted the write as ours.
                self._unsaved.setdefault(ref, self._read(ref) or b"")
            return ref
        return None

    def _next_number(self) -> int:
        refs = [*self._envelopes, *(artifact.ref for artifact in self.record.artifacts)]
        taken = [_number(Path(ref).name) for ref in refs if ref.startswith(f"{self._bus}/")]
        return 1 + max([latest_seq(self._read(self._state)), *taken])

    def paths(self) -> list[Path]:
        """Every file of this task that exists."""
        refs = filter(None, (self._index, *self._envelopes, self._state))
        return [self.path, *(self.project / ref for ref in refs if (self.project / ref).is_file())]

    def save(self) -> None:
        """The record goes last: until it is written nothing has happened, and the same command does the same again."""
        if self.record == self._saved:
            return
        self.record = replace(self.record, updated_at=self.at)
        files = {_writable(self.project, ref): data for ref, data in self._beside_the_record().items()}
        files[self.path] = write_record(self.record, self._text)
        if any(len(data) > MAX_BYTES for data in files.values()):
            problem = "a file of this task would exceed the limit of 5 MB"
            raise InputError(problem, "refer to large material by its path")
        for path, data in files.items():
            try:
                write_own(path, data)
            except OSError as error:
                problem = f"cannot write {path}: {error.strerror}"
                raise InputError(problem, "fix that, then run the command again") from error

    def _beside_the_record(self) -> dict[str, bytes]:
        """The new content of the envelopes, the state file and the index, by their refs."""
        writes = dict(self._unsaved)
        envelopes = [(ref, envelope) for ref, envelope in self._envelopes.items() if envelope]
        if envelopes:
            writes[self._state] = write_state(self.record, envelopes, self._read(self._state))
        if self._index:
            writes[self._index] = self._updated_index(self._read(self._index))
        return writes

    def _updated_index(self, old: bytes | None) -> bytes:
        records = {self.path: self.record}
        if index_entries(old) is None:  # An index that cannot be read is made again from all records.
            records = records_in(self.path.parent) | records
        by_ref = {f"{TASKS}/{path.name}": record for path, record in records.items()}
        return write_index(by_ref, old)

    def _read(self, ref: str) -> bytes | None:
        return _bytes_at(_writable(self.project, ref))


@contextmanager
def editing(path: Path) -> Iterator[TaskFiles]:
    """Saves at the end, unless an error is raised."""
    with _lock(project_of(Path(os.path.realpath(path)).parent)):
        task = TaskFiles(path)
        yield task
        task.save()


def create(record: TaskRecord, folder: Path) -> TaskFiles:
    """If the task exists, that one is returned as it is."""
    project = project_of(folder)
    path = _writable(project, f"{TASKS}/{record.task_id}.json")
    with _lock(project):
        with suppress(InputError):
            path = find(record.task_id, folder)
        task = TaskFiles(path, None if path.exists() else record)
        task.save()
    return task


@contextmanager
def _lock(project: Path) -> Iterator[None]:
    with locked(records_home(project) / "locks/pipeline"):
        yield


def _writable(project: Path, ref: str) -> Path:
    path = inside(project, ref)
    if path is None:
        raise InputError(f"{project / ref} leads outside the project", "replace the link with a real file or folder")
    return path


def _number(name: str) -> int:
    digits = name.partition("-")[0]
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 0


def _bytes_at(path: Path) -> bytes | None:
    return read_bytes(path) if os.path.isfile(path) else None


def _record_at(path: Path) -> TaskRecord | None:
    try:
        return read_record(_bytes_at(path) or b"", str(path))
    except InputError:
        return None
