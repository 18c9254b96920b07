"""What each gate requires, and who may pass it. A gate is named by the stage that it leads to."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from aiox_delegate.model import artifact_payload
from aiox_delegate.model.artifact_payload import WORK, Evidence
from aiox_delegate.model.errors import some
from aiox_delegate.model.task_record import STAGES, Stage, TaskRecord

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

    files: Mapping[str, Evidence]  # By ref. A file that does not exist is absent.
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
        standing = {artifact.ref for artifact in record.final(*WORK) if artifact.ref in facts.files}
        lost = {artifact.ref for artifact in record.artifacts if artifact.kind in WORK} - standing
        return stage in SHIPPING and not lost.isdisjoint(gate.evidence_refs)
    # Other tools leave a planning gate pending when they move past it; one that we reopened still cites its evidence.
    return gate.status == "blocked" or stage in SHIPPING or bool(gate.evidence_refs)


def required_kinds(record: TaskRecord, stage: Stage) -> list[str]:
    kinds = [*STANDARD_KINDS[stage], *_listed(record, stage)]
    if stage in ("plan", "implement") and (record.architecture_required or "architecture" in _listed(record, "plan")):
        kinds.append("architecture")
    if stage == "spec" and not record.source_refs and record.final("spec"):
        kinds.append("spec")  # It stands in for the source references.
    # Work cannot be asked for before the gate that judges it.
    later = {kind for ahead in STAGES[STAGES.index(stage) + 1 :] for kind in STANDARD_KINDS[ahead] if kind in WORK}
    return [kind for kind in dict.fromkeys(kinds) if kind not in later]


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
        optional = may_set_aside(record, stage, kind)
        if artifacts := record.final(kind):
            for artifact in artifacts:
                found = facts.files.get(artifact.ref)
                fault = (
                    artifact_payload.fault(found, artifact.kind, record.task_id)
                    if found
                    else "is not a file in the project"
                )
                if fault:
                    lacks.append(Lack(f"the {kind} artifact {artifact.ref} {fault}", kind))
                if found:
                    refs.append(artifact.ref)
        elif optional and (decision := _decision(record, stage, kind, facts)):
            refs.append(decision[0])
            set_aside.append(f"{kind} not applicable: {decision[1]}")
        else:
            approved = ", approved" if kind == "architecture" else ""
            otherwise = " and no decision that it does not apply" if optional else ""
            lacks.append(Lack(f"no final{approved} {kind} artifact{otherwise}", kind))
    return Judgement(tuple(lacks), tuple(dict.fromkeys(refs)), tuple(set_aside))


def _decision(record: TaskRecord, stage: Stage, kind: str, facts: Facts) -> tuple[str, str] | None:
    """The ref of a decision that this kind does not apply, and its reason."""
    gate = record.gate(stage)
    for artifact in reversed(record.final("decision")):
        found = facts.files.get(artifact.ref)
        if found and kind in artifact_payload.not_applicable(found.payload):
            return artifact.ref, artifact.summary or str(found.payload.get("reason", "see the decision"))
        if found and gate and gate.status == "pending" and artifact.ref in gate.evidence_refs:
            words = (gate.reason or "").lower().replace("-", " ")
            if kind.replace("-", " ") in words and "not applicable" in words:
                return artifact.ref, gate.reason or ""
    return None


def _unmet(record: TaskRecord, stage: Stage, facts: Facts) -> list[str]:
    """The requirements that are no artifact."""
    if stage == "spec":
        fields = {
            "title": record.title.strip(),
            "description": record.description.strip(),
            "acceptance criteria": record.acceptance_criteria,
            "priority": record.priority,
            # The base schema has no place for them.
            "source references": record.source_refs or record.schema_version or record.final("spec"),
        }
        return [f"no {name} recorded" for name, value in fields.items() if not value]
    if stage != "implement":
        return []
    allowed, _, checks = planned(record, facts.files)
    needs = {
        f"dependencies not done: {some(facts.unfinished)}": not facts.unfinished,
        "no writable scope": allowed or facts.scope_given,
        "no validation commands": checks or record.validation_commands or facts.checks_given,
    }
    return [message for message, met in needs.items() if not met]


def planned(
    record: TaskRecord, files: Mapping[str, Evidence]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The allowed paths, forbidden paths and validation commands of the final plan."""
    payloads = [files[plan.ref].payload for plan in record.final("plan") if plan.ref in files]
    scopes = [artifact_payload.scope(payload) for payload in payloads]
    return (
        tuple(dict.fromkeys(path for allowed, _ in scopes for path in allowed)),
        tuple(dict.fromkeys(path for _, forbidden in scopes for path in forbidden)),
        tuple(dict.fromkeys(command for payload in payloads for command in artifact_payload.commands(payload))),
    )
