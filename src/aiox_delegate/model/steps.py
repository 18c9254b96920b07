"""When a step of a story counts as done. Steps do not decide the verdict: they decide which boxes an accept ticks."""

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.task import Step

# What it takes to settle a step. One that is itself a criterion stands and falls with that criterion.
Need = Literal["nothing", "its criterion", "criteria", "attestation", "its own id"]


class StepResult(Struct, frozen=True):
    id: str
    text: str
    needs: Need
    evidence: str
    criteria: tuple[str, ...] = ()  # The criteria that the step rests on, if it needs any.
    parent: str | None = None
    done: bool = False

    def of_task(self, task: str) -> "StepResult":
        """The step as a batch's review names it."""
        criteria = tuple(f"{task}/{name}" for name in self.criteria)
        return replace(self, id=f"{task}/{self.id}", criteria=criteria, parent=self.parent and f"{task}/{self.parent}")


def settled(steps: Sequence[StepResult], met: Collection[str], attested: Collection[str]) -> tuple[StepResult, ...]:
    """`met` are the criteria that pass. A step with an open part stays open."""
    results = []
    with_open_part: set[str | None] = set()
    for step in reversed(steps):
        result = _settled(step, met, attested)
        if result.done and step.id in with_open_part:
            result = replace(step, done=False, evidence="a part of it is open")
        if not result.done:
            with_open_part.add(step.parent)
        results.append(result)
    return tuple(reversed(results))


def _settled(step: StepResult, met: Collection[str], attested: Collection[str]) -> StepResult:
    if step.needs == "nothing":
        return replace(step, done=True)
    if step.needs in ("its criterion", "criteria") and all(name in met for name in step.criteria):
        return replace(step, done=True, evidence="the criteria that it serves are met")
    if step.id in attested:
        return replace(step, done=True, evidence="attested by the caller")
    return replace(step, done=False)


def covered_by_all(steps: Sequence[StepResult]) -> list[str]:
    """The open steps that `--attest all` settles."""
    return [step.id for step in steps if not step.done and step.needs in ("criteria", "attestation")]


def done_of(steps: Sequence[Step], results: Sequence[StepResult]) -> tuple[Step, ...]:
    done = {result.id for result in results if result.done}
    return tuple(step for step in steps if step.id in done)
