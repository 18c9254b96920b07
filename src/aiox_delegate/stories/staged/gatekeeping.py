"""The steps that delegation and the `task` commands share: adding evidence, and checking or waiving a gate."""

import shlex
from collections.abc import Collection, Sequence

from aiox_delegate.model import artifact_payload, gates, record_changes
from aiox_delegate.model.artifact_payload import WORK, Payload
from aiox_delegate.model.errors import PolicyError
from aiox_delegate.model.gates import Facts, Lack
from aiox_delegate.model.task_record import KINDS, Artifact, Kind, Stage, TaskRecord, transition
from aiox_delegate.stories.staged.task_files import TaskFiles
from aiox_delegate.text.find_secrets import redact

# A task has one of each of these at a time.
_SINGLE = ("spec", "architecture", "plan", "implementation", "review")


def facts_of(task: TaskFiles, *, scope: bool = False, checks: bool = False, assume_done: Collection[str] = ()) -> Facts:
    return Facts(task.files(), task.unfinished(assume_done), scope, checks)


def command(record: TaskRecord, verb: str, *words: str) -> str:
    return shlex.join(("aiox-delegate", "task", verb, record.task_id, *words))


def advance_command(record: TaskRecord, stage: Stage) -> str:
    return command(record, "advance", "--to", stage, "--as", gates.OWNERS[stage][0])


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
    if gates.may_set_aside(record, stage, lack.kind):
        waive = command(record, "waive", "--not-applicable", lack.kind, "--as", gates.OWNERS[stage][0])
        return f"{attach} --ref FILE, or {waive} --reason TEXT"
    return f"{attach} --payload JSON" if lack.kind in WORK else f"{attach} --ref FILE"


def add(task: TaskFiles, artifact: Artifact, *, supersede: bool = False) -> None:
    """A final artifact supersedes those that it replaces; with `supersede`, all others of its kind."""
    record = task.record
    live = [old for old in record.artifacts if old.status != "superseded"]
    stale = _superseded_by(artifact, live, task, whole_kind=supersede)
    if artifact.kind == "implementation" and any(old.status == "final" for old in stale):
        stale += [old for old in live if old.kind in ("validation", "review")]
        record = record_changes.reopen(record, gates.SHIPPING, "the implementation changed")
    record = record_changes.supersede(record, stale)
    task.record = record_changes.attach(record, artifact)


def _superseded_by(new: Artifact, live: Sequence[Artifact], task: TaskFiles, *, whole_kind: bool) -> list[Artifact]:
    others = [old for old in live if old.kind == new.kind and old.ref != new.ref]
    if whole_kind:
        return others
    if new.status != "final":
        return []
    return [old for old in others if _replaces(task, new, old)]


def _replaces(task: TaskFiles, new: Artifact, old: Artifact) -> bool:
    if new.kind == "validation":  # A passing lint must not hide a failing test.
        return set(artifact_payload.commands(task.payload(old.ref))) <= set(
            artifact_payload.commands(task.payload(new.ref))
        )
    return new.kind in _SINGLE


def add_envelope(task: TaskFiles, kind: Kind, payload: Payload, by: str, summary: str, *, only: bool = False) -> str:
    summary = record_changes.note(redact(summary))
    ref = task.envelope(kind, payload, by, summary)
    add(task, Artifact(kind, ref, "final", by, task.at, summary), supersede=only)
    return ref


def check(task: TaskFiles, stage: Stage, by: str, facts: Facts) -> PolicyError | None:
    """Marks the gate passed or blocked. The refusal is returned, to be raised once the mark is saved."""
    found = gates.judge(task.record, stage, facts)
    reason = redact("; ".join([lack.message for lack in found.lacks] or found.set_aside)) or "every requirement is met"
    task.record = record_changes.mark(
        task.record, stage, "blocked" if found.lacks else "passed", found.refs, by=by, at=task.at, reason=reason
    )
    return closed_gate(task.record, stage, found.lacks) if found.lacks else None


def waive(task: TaskFiles, stage: Stage, by: str, reason: str) -> None:
    found = gates.judge(task.record, stage, facts_of(task))
    if binding := [lack for lack in found.lacks if not lack.waivable]:
        raise closed_gate(task.record, stage, binding)
    payload = {
        "waived": transition(stage),
        "reason": reason,
        "unmet": [lack.message for lack in found.lacks],
        "evidence": list(found.refs),
    }
    ref = add_envelope(task, "decision", payload, by, f"{transition(stage)} waived: {reason}")
    task.record = record_changes.mark(
        task.record,
        stage,
        "waived",
        [*found.refs, ref],
        by=by,
        at=task.at,
        reason="; ".join((*found.set_aside, reason)),
    )
