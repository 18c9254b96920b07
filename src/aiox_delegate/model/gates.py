"""What each gate requires, and who may pass it. A gate is named by the stage that it leads to."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec import Struct

from aiox_delegate.model import artifact_payload
from aiox_delegate.model.artifact_payload import WORK, Evidence
from aiox_delegate.model.errors import some
from aiox_delegate.model.task_record import STAGES, Artifact, Gate, Stage, TaskRecord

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


class Facts(Struct, frozen=True):
    """What a gate needs to know from outside the record."""

    files: Mapping[str, Evidence]  # The artifacts' files by ref. A file that does not exist is absent.
    unfinished: Collection[str] = ()  # Dependencies that are not done.
    scope_given: bool = False
    checks_given: bool = False


class Lack(Struct, frozen=True):
    message: str
    kind: str | None = None  # The kind of artifact that would make it good.

    @property
    def waivable(self) -> bool:
        return self.kind not in ("architecture", *DELIVERY_KINDS)


class Judgement(Struct, frozen=True):
    lacks: tuple[Lack, ...]
    refs: tuple[str, ...]
    set_aside: tuple[str, ...]  # Not-applicable decisions, which the gate's reason must record.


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


def judge(record: TaskRecord, stage: Stage, facts: Facts) -> Judgement:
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
    return Judgement(tuple(lacks), tuple(dict.fromkeys(refs)), tuple(set_aside))


def _faults(artifacts: Iterable[Artifact], task_id: str, facts: Facts) -> Iterator[Lack]:
    for artifact in artifacts:
        found = facts.files.get(artifact.ref)
        fault = artifact_payload.fault(found, artifact.kind, task_id) if found else "is not a file in the project"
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
        if kind in artifact_payload.not_applicable(found.payload):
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
    record: TaskRecord, files: Mapping[str, Evidence]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The allowed paths, forbidden paths and validation commands of the final plan."""
    payloads = [files[plan.ref].payload for plan in record.final("plan") if plan.ref in files]
    allowed, forbidden, commands = [], [], []
    for payload in payloads:
        own_allowed, own_forbidden = artifact_payload.scope(payload)
        allowed += own_allowed
        forbidden += own_forbidden
        commands += artifact_payload.commands(payload)
    return tuple(dict.fromkeys(allowed)), tuple(dict.fromkeys(forbidden)), tuple(dict.fromkeys(commands))
