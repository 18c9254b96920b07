"""What each gate requires, and who may pass it. A gate is named by the stage that it leads to."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, get_args

from msgspec import Struct

from aiox_delegate.model.errors import some

Stage = Literal["draft", "spec", "plan", "implement", "validate", "review", "done"]

OWNERS: dict[Stage, tuple[str, ...]] = {
    "spec": ("plan", "arch-design"),
    "plan": ("plan",),
    "implement": ("start-task",),
    "validate": ("ship",),
    "review": ("ship",),
    "done": ("ship",),
}
STANDARD_KINDS: dict[Stage, tuple[str, ...]] = {
    "spec": (),
    "plan": ("spec", "plan"),
    "implement": ("plan",),
    "validate": ("implementation",),
    "review": ("validation",),
    "done": ("review",),
}
SHIPPING: tuple[Stage, ...] = ("validate", "review", "done")
DELIVERY_KINDS = ("release-note", "published-doc")

Kind = Literal[
    "spec",
    "architecture",
    "plan",
    "implementation",
    "validation",
    "review",
    "decision",
    "learning",
    "handoff",
    "release-note",
    "published-doc",
]
Status = Literal["draft", "active", "blocked", "completed", "canceled"]
GateStatus = Literal["pending", "passed", "blocked", "waived"]
Priority = Literal["P0", "P1", "P2", "P3"]

STAGES: tuple[Stage, ...] = get_args(Stage)
KINDS: tuple[Kind, ...] = get_args(Kind)
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
MAX_NOTE = 500  # Characters in a summary or a reason. Anything longer is a body, and belongs in an envelope.

Payload = Mapping[str, Any]

_ENVELOPE_KINDS = {
    "spec": "plan",
    "architecture": "plan",
    "plan": "plan",
    "implementation": "execution",
    "validation": "validation",
    "review": "review",
    "handoff": "handoff",
}
WORK: tuple[Kind, ...] = ("implementation", "validation", "review")

_ALLOWED = "allowed allowed_paths allowed_files allow writable writable_scope writable_paths write_scope owned_files"
_FORBIDDEN = "forbidden forbidden_paths forbidden_files forbid deny denied_paths do_not_touch read_only"
_COMMANDS = "validation_commands commands command checks test_command"
_IMPLEMENTATION = {
    "diff": "diff diff_ref diff_path diff_summary diff_stat patch",
    "commits": "commits commit commit_ids",
    "changed_paths": "changed_paths changed_files files_changed changed changes",
}
_PASSING = {"pass", "passed", "ok", "success", "succeeded", "approve", "approved", "accepted", "published"}
_BLOCKING = {"blocking", "blocker", "critical"}


class PayloadEvidence(Struct, frozen=True):
    """A file that exists. Only JSON has a payload, and only an envelope a task and a kind."""

    payload: Payload = {}
    task_id: str | None = None
    kind: str | None = None
    damage: str | None = None


class Facts(Struct, frozen=True):
    """What a gate needs to know from outside the record."""

    files: Mapping[str, PayloadEvidence]  # The artifacts' files by ref. A file that does not exist is absent.
    unfinished: Collection[str] = ()  # Dependencies that are not done.
    scope_given: bool = False
    checks_given: bool = False


class Lack(Struct, frozen=True):
    message: str
    kind: str | None = None  # The kind of artifact that would make it good.

    @property
    def waivable(self) -> bool:
        return self.kind not in ("architecture", *DELIVERY_KINDS)


class GateVerdict(Struct, frozen=True):
    lacks: tuple[Lack, ...]
    refs: tuple[str, ...]
    set_aside: tuple[str, ...]  # Not-applicable decisions, which the gate's reason must record.


class RecordedRequirement(Struct, frozen=True):
    kind: Kind
    required_for_stage: Stage
    conditional: bool = False
    condition: str | None = None


class Artifact(Struct, frozen=True):
    kind: Kind
    ref: str
    status: Literal["draft", "final", "superseded"]
    producer: str | None = None
    produced_at: str | None = None
    summary: str | None = None


class Gate(Struct, frozen=True):
    from_stage: Stage
    to_stage: Stage
    status: GateStatus = "pending"
    required_artifacts: tuple[str, ...] = ()
    evidence_refs: tuple[str, ...] = ()
    checked_by: str | None = None
    checked_at: str | None = None
    reason: str | None = None

    @property
    def cleared(self) -> bool:
        return self.status in ("passed", "waived")


class Entered(Struct, frozen=True):
    stage: Stage
    entered_at: str
    gate_evidence_refs: tuple[str, ...] = ()


class TaskRecord(Struct, frozen=True, kw_only=True):
    schema_version: int | None = None  # Only the base schema has one.
    task_id: str
    title: str = ""
    description: str = ""
    status: Status
    stage: Stage
    priority: Priority | None = None
    owner: str | None = None
    mission_id: str | None = None
    acceptance_criteria: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    subtasks: tuple[str, ...] = ()
    source_refs: tuple[str, ...] = ()
    validation_commands: tuple[str, ...] = ()
    architecture_required: bool = False
    required_artifacts: tuple[RecordedRequirement, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    gates: tuple[Gate, ...] = ()
    stage_history: tuple[Entered, ...] = ()
    created_at: str = ""
    updated_at: str = ""

    @property
    def closed(self) -> bool:
        return self.status in ("completed", "canceled") or self.stage == "done"

    def reached(self, stage: Stage) -> bool:
        return STAGES.index(self.stage) >= STAGES.index(stage)

    def gate(self, stage: Stage) -> Gate | None:
        """The gate that leads to this stage, if the record lists it."""
        return next((gate for gate in reversed(self.gates) if gate.to_stage == stage), None)

    def final(self, *kinds: str) -> list[Artifact]:
        return [artifact for artifact in self.artifacts if artifact.kind in kinds and artifact.status == "final"]


def due(record: TaskRecord, facts: Facts) -> list[Stage]:
    """The gates still to pass, in order: those ahead, and those behind that must be checked again."""
    return [stage for stage in OWNERS if not record.reached(stage) or _reopened(record, stage, facts)]


def _reopened(record: TaskRecord, stage: Stage, facts: Facts) -> bool:
    gate = record.gate(stage)
    if gate is None or record.closed:
        return False
    if gate.cleared:
        return stage in SHIPPING and not _lost_work(record, facts).isdisjoint(gate.evidence_refs)
    # Other tools leave a planning gate pending when they move past it; one that we reopened still cites its evidence.
    return gate.status == "blocked" or stage in SHIPPING or bool(gate.evidence_refs)


def _lost_work(record: TaskRecord, facts: Facts) -> set[str]:
    """The refs of the artifacts of work that are no longer final, or whose files are gone."""
    recorded = {artifact.ref for artifact in record.artifacts if artifact.kind in WORK}
    standing = {artifact.ref for artifact in record.final(*WORK) if artifact.ref in facts.files}
    return recorded - standing


def required_kinds(record: TaskRecord, stage: Stage) -> list[str]:
    kinds = [*STANDARD_KINDS[stage], *_listed(record, stage)]
    needs_architecture = record.architecture_required or "architecture" in _listed(record, "plan")
    if needs_architecture and stage in ("plan", "implement"):
        kinds.append("architecture")
    if stage == "spec" and not record.source_refs and record.final("spec"):
        kinds.append("spec")  # The spec stands in for the source references.
    too_early = _work_judged_after(stage)
    return [kind for kind in dict.fromkeys(kinds) if kind not in too_early]


def _work_judged_after(stage: Stage) -> set[str]:
    """No gate may ask for work before the gate that judges that work."""
    kinds: set[str] = set()
    for later in STAGES[STAGES.index(stage) + 1 :]:
        kinds.update(STANDARD_KINDS[later])
    return kinds.intersection(WORK)


def _listed(record: TaskRecord, stage: Stage) -> list[str]:
    gate = record.gate(stage)
    kinds = [*(gate.required_artifacts if gate else ())]
    kinds += [needed.kind for needed in record.required_artifacts if needed.required_for_stage == stage]
    # The condition for architecture is `architecture_required`.
    return [kind for kind in kinds if kind != "architecture" or not is_conditional(record, kind)]


def is_conditional(record: TaskRecord, kind: str) -> bool:
    stated = [needed.conditional for needed in record.required_artifacts if needed.kind == kind]
    return all(stated) if stated else kind in DELIVERY_KINDS


def may_set_aside(record: TaskRecord, stage: Stage, kind: str) -> bool:
    return is_conditional(record, kind) and kind not in (*STANDARD_KINDS[stage], "architecture")


def judge(record: TaskRecord, stage: Stage, facts: Facts) -> GateVerdict:
    lacks = [Lack(message) for message in _unmet(record, stage, facts)]
    refs: list[str] = []
    set_aside = []
    for kind in required_kinds(record, stage):
        artifacts = record.final(kind)
        if artifacts:
            lacks += _faults(artifacts, record.task_id, facts)
            refs += [artifact.ref for artifact in artifacts if artifact.ref in facts.files]
            continue
        is_optional = may_set_aside(record, stage, kind)
        decision = _decision(record, stage, kind, facts) if is_optional else None
        if decision:
            ref, reason = decision
            refs.append(ref)
            set_aside.append(f"{kind} not applicable: {reason}")
        else:
            lacks.append(_missing(kind, is_optional=is_optional))
    return GateVerdict(tuple(lacks), tuple(dict.fromkeys(refs)), tuple(set_aside))


def _faults(artifacts: Iterable[Artifact], task_id: str, facts: Facts) -> Iterator[Lack]:
    for artifact in artifacts:
        found = facts.files.get(artifact.ref)
        fault = payload_fault(found, artifact.kind, task_id) if found else "is not a file in the project"
        if fault:
            yield Lack(f"the {artifact.kind} artifact {artifact.ref} {fault}", artifact.kind)


def _missing(kind: str, *, is_optional: bool) -> Lack:
    state = "final, approved" if kind == "architecture" else "final"
    message = f"no {state} {kind} artifact"
    if is_optional:
        message += " and no decision that it does not apply"
    return Lack(message, kind)


def _decision(record: TaskRecord, stage: Stage, kind: str, facts: Facts) -> tuple[str, str] | None:
    """The ref of a decision that this kind does not apply, and its reason."""
    gate = record.gate(stage)
    for artifact in reversed(record.final("decision")):
        found = facts.files.get(artifact.ref)
        if found is None:
            continue
        if kind in _not_applicable(found.payload):
            return artifact.ref, artifact.summary or str(found.payload.get("reason", "see the decision"))
        if gate and artifact.ref in gate.evidence_refs and _says_not_applicable(gate, kind):
            return artifact.ref, gate.reason or ""
    return None


def _says_not_applicable(gate: Gate, kind: str) -> bool:
    words = (gate.reason or "").lower().replace("-", " ")
    return gate.status == "pending" and kind.replace("-", " ") in words and "not applicable" in words


def _unmet(record: TaskRecord, stage: Stage, facts: Facts) -> list[str]:
    """The unmet requirements of this stage, other than artifacts."""
    if stage == "spec":
        return _unmet_for_spec(record)
    if stage == "implement":
        return _unmet_for_implement(record, facts)
    return []


def _unmet_for_spec(record: TaskRecord) -> list[str]:
    fields = {
        "title": record.title.strip(),
        "description": record.description.strip(),
        "acceptance criteria": record.acceptance_criteria,
        "priority": record.priority,
        # The base schema, which has a version, has no place for source references.
        "source references": record.source_refs or record.schema_version or record.final("spec"),
    }
    return [f"no {name} recorded" for name, value in fields.items() if not value]


def _unmet_for_implement(record: TaskRecord, facts: Facts) -> list[str]:
    allowed, _, checks = planned(record, facts.files)
    unmet = []
    if facts.unfinished:
        unmet.append(f"dependencies not done: {some(facts.unfinished)}")
    if not (allowed or facts.scope_given):
        unmet.append("no writable scope")
    if not (checks or record.validation_commands or facts.checks_given):
        unmet.append("no validation commands")
    return unmet


def planned(
    record: TaskRecord, files: Mapping[str, PayloadEvidence]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The allowed paths, forbidden paths and validation commands of the final plan."""
    payloads = [files[plan.ref].payload for plan in record.final("plan") if plan.ref in files]
    allowed, forbidden, commands = [], [], []
    for payload in payloads:
        own_allowed, own_forbidden = payload_scope(payload)
        allowed += own_allowed
        forbidden += own_forbidden
        commands += payload_commands(payload)
    return tuple(dict.fromkeys(allowed)), tuple(dict.fromkeys(forbidden)), tuple(dict.fromkeys(commands))


# A `.agent/tasks` record: stages, gates and references to evidence. Fields are named as in the file.


def before(stage: Stage) -> Stage:
    return STAGES[STAGES.index(stage) - 1]


def transition(stage: Stage) -> str:
    return f"{before(stage)} -> {stage}"


# What an artifact's payload says. Payloads have no fixed key names, so each fact is known by a few.


def envelope_kind(kind: Kind) -> str:
    return _ENVELOPE_KINDS.get(kind, "note")


def payload_fault(evidence: PayloadEvidence, kind: Kind, task_id: str) -> str | None:
    """Why this file is not evidence of this kind, or None if it is."""
    if evidence.damage:
        return f"is damaged: {evidence.damage}"
    if evidence.kind not in (None, kind, envelope_kind(kind)):
        return f"is an envelope of kind {evidence.kind}"
    if kind in WORK and evidence.task_id not in (None, task_id):
        return f"belongs to task {evidence.task_id}"
    return _payload_fault(evidence.payload, kind)


def _payload_fault(payload: Payload, kind: Kind) -> str | None:
    if kind == "implementation":
        return _implementation_fault(payload)
    if kind == "validation":
        return _validation_fault(payload)
    if kind == "review":
        return _review_fault(payload)
    if kind == "published-doc" and _passed(payload) is False:
        return "records a failure"
    return None


def _implementation_fault(payload: Payload) -> str | None:
    absent = [fact for fact, names in _IMPLEMENTATION.items() if not _records(payload, names)]
    if absent:
        return f"does not record {', '.join(absent)}"
    return None


def payload_scope(payload: Payload) -> tuple[list[str], list[str]]:
    """Allowed and forbidden paths. `scope` itself counts as a list or an object, never as a sentence."""
    nested = _values(payload, "scope writable_scope")
    allowed = _items(payload, _ALLOWED)
    forbidden = _items(payload, _FORBIDDEN)
    for value in nested:
        if isinstance(value, dict):
            allowed += _items(value, _ALLOWED)
            forbidden += _items(value, _FORBIDDEN)
    for value in nested:
        if isinstance(value, list):
            allowed += value
    return _texts(allowed, "path"), _texts(forbidden, "path")


def payload_commands(payload: Payload) -> list[str]:
    return _texts(_items(payload, f"{_COMMANDS} results"), "command cmd")


def _not_applicable(payload: Payload) -> list[str]:
    """The kinds of artifact that a decision sets aside."""
    return _texts(_items(payload, "not_applicable"), "kind")


def _validation_fault(payload: Payload) -> str | None:
    results = [item for item in _items(payload, f"{_COMMANDS} results") if isinstance(item, dict)]
    failed = [result for result in results if _passed(result) is False]
    if failed:
        names = some(_texts(failed, "command cmd name"))
        return f"records a failure: {names}".removesuffix(": ")
    if not payload_commands(payload):
        return "records no commands"
    if not _validation_passed(payload, results):
        return "records no passing result"
    return None


def _validation_passed(payload: Payload, results: list[dict[str, Any]]) -> bool:
    """Where no overall outcome is stated, each command needs a passing result of its own."""
    overall = _passed(payload)
    if overall is not None:
        return overall
    passing = [result for result in results if _passed(result)]
    return set(_texts(passing, "command cmd")) >= set(payload_commands(payload))


def _review_fault(payload: Payload) -> str | None:
    if _has_blocking_findings(payload):
        return "has blocking findings"
    verdict = _passed(payload)
    if verdict is False:
        return "records no passing verdict"
    says_nothing_blocks = _values(payload, "blocking_findings") or payload.get("findings") == []
    if verdict is None and not says_nothing_blocks:
        return "records no verdict"
    return None


def _has_blocking_findings(payload: Payload) -> bool:
    if any(_items(payload, "blocking_findings blocking_issues blocking blockers")):
        return True
    return any(isinstance(item, dict) and _blocks(item) for item in _items(payload, "findings issues"))


def _blocks(finding: Payload) -> bool:
    levels = {str(level).lower() for level in _values(finding, "severity level")}
    return any(_values(finding, "blocking")) or bool(levels & _BLOCKING)


def _passed(payload: Payload) -> bool | None:
    """The outcome, or None if none is stated. NOT_RUN, PARTIAL and a command with no exit code have not passed."""
    signs = [str(word).strip().lower() in _PASSING for word in _values(payload, "status result verdict outcome")]
    signs += [flag is True for flag in _values(payload, "passed ok success approved") if isinstance(flag, bool)]
    signs += [str(code) == "0" for code in _values(payload, "exit_code")]
    if any(_items(payload, "failed failures")):
        return False
    return all(signs) if signs else None


def _records(payload: Payload, names: str) -> bool:
    """An empty list is a record too: there may be no commit."""
    return any(value not in (None, "") for value in _values(payload, names))


def _values(payload: Payload, names: str) -> list[Any]:
    """Case, `_`, `-` and spaces in a key do not matter."""
    wanted = names.replace("_", "").split()
    return [value for key, value in payload.items() if "".join(filter(str.isalnum, key.lower())) in wanted]


def _items(payload: Payload, names: str) -> list[Any]:
    """The values under these names, with each list spread out."""
    items = []
    for value in _values(payload, names):
        if isinstance(value, list):
            items += value
        else:
            items.append(value)
    return items


def _texts(items: list[Any], names: str) -> list[str]:
    """Each item is text, or an object with its text under one of these names."""
    found = []
    for item in items:
        if isinstance(item, dict):
            found += _values(item, names)
        else:
            found.append(item)
    return list(dict.fromkeys(text.strip() for text in found if isinstance(text, str) and text.strip()))
