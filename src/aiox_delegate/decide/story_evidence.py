"""What a story records of its review. It tells what was proven from what was judged, and from the caller's word."""

from collections.abc import Iterator

from msgspec.structs import replace

from aiox_delegate.model.review import CriterionResult, Item, Review
from aiox_delegate.model.text import shorten

_LABELS = {
    "command": "Proven by the review",
    "judge": "Judged by a model",
    "attestation": "Attested by the caller",
}


def evidence_of(review: Review) -> Iterator[str]:
    for check in review.checks:
        outcome = "passed" if check.exit_code == 0 else f"exit {check.exit_code}"
        yield f"{check.command}: {outcome}"
    entries: list[CriterionResult | Item] = [*review.criteria]
    entries += [item for item in review.checklist if item.id != "criteria"]
    for by, label in _LABELS.items():
        # An item that passes with no `by` was seen to hold in the change itself.
        names = [each.id for each in entries if each.status == "pass" and (each.by or "command") == by]
        if names:
            yield f"{label}: {', '.join(names)}"
    for target, reason in review.rulings.waived.items():
        yield f"Waived {target}: {reason}"
    for step in review.steps:
        if not step.done:
            yield f"Left unticked ({step.evidence}): {shorten(step.text, 100)}"


def as_ruled_in_batch(own: Review, batch: Review, task: str) -> Review:
    """A task's own review, with what the caller settled in the batch's."""
    criteria = {each.id: each for each in batch.criteria}
    steps = {each.id: each for each in batch.steps}
    items = {each.id: each for each in batch.checklist}

    def ruled(item: Item) -> Item:
        if item.status != "open" or item.id not in items or items[item.id].status == "open":
            return item
        return replace(item, status="pass", by="attestation")

    return replace(
        own,
        rulings=batch.rulings,
        checklist=tuple(map(ruled, own.checklist)),
        criteria=tuple(replace(criteria.get(f"{task}/{each.id}", each), id=each.id) for each in own.criteria),
        steps=tuple(replace(steps.get(f"{task}/{each.id}", each), id=each.id) for each in own.steps),
    )
