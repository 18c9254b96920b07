"""The review that a reject leaves in the record. A reject goes ahead even if that review cannot be made."""

from collections.abc import Callable, Iterable

from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.errors import InputError, StillRunningError, described
from aiox_delegate.model.review import STANDARD_ITEMS, Change, Item, Review
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor


def earlier(record: Record) -> Review | None:
    """A damaged review counts as none."""
    try:
        return record.get("review", Review)
    except InputError:
        return None


def make(record: Record, review: Callable[[], object], trees: Trees, deltas: Iterable[Delta]) -> None:
    """`review` makes and stores the real review. If it fails, a blank one stands in for it."""
    changes = tuple(Change.of(delta, (0, 0)) for delta in deltas)
    if trees:  # If the review kills this process, the next try skips it.
        _store_blank(record, trees, changes, "it was cut short")
    try:
        review()
    except StillRunningError:
        raise
    except Exception as error:
        _store_blank(record, trees, changes, described(error))


def _store_blank(record: Record, trees: Trees, changes: tuple[Change, ...], cause: str) -> None:
    blank = Review(
        verdict="needs-review",
        run=record.name,
        trees=trees,
        changes=changes,
        checklist=tuple(Item(name, "open", "not reviewed") for name in STANDARD_ITEMS),
        criteria=(),
        checks=(),
        findings=(),
        notes=(f"the review could not be made: {cause}",),
    )
    record.write("review", Redactor.of(record).within(blank))
