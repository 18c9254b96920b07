"""A `.agent/tasks` record: stages, gates and references to evidence. Fields are named as in the file."""

from typing import Literal, get_args

from msgspec import Struct

Stage = Literal["draft", "spec", "plan", "implement", "validate", "review", "done"]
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


class Requirement(Struct, frozen=True):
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
    required_artifacts: tuple[Requirement, ...] = ()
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


def before(stage: Stage) -> Stage:
    return STAGES[STAGES.index(stage) - 1]


def transition(stage: Stage) -> str:
    return f"{before(stage)} -> {stage}"
