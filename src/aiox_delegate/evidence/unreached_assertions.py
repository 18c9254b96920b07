"""New assertions that never run, so that their test passes whatever they say."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from aiox_delegate.evidence.before_and_after import ITEM
from aiox_delegate.evidence.changed_coverage import Coverage
from aiox_delegate.evidence.shown import Shown
from aiox_delegate.evidence.yardsticks import Yardstick
from aiox_delegate.model.review import Finding
from aiox_delegate.testcode.grammars import grammar_of

if TYPE_CHECKING:
    from aiox_delegate.testcode.guarded_assertions import GuardedAssertion


def to_watch(yardsticks: Sequence[Yardstick]) -> list["GuardedAssertion"]:
    files = [(each.path, each.before, each.after) for each in yardsticks if each.is_test and grammar_of(each.path)]
    if not files:
        return []
    from aiox_delegate.testcode.guarded_assertions import guarded_assertions  # Start-up: this loads tree-sitter.

    return list(guarded_assertions(files))


def doubts(watched: Sequence["GuardedAssertion"], shown: Shown) -> Iterator[Finding]:
    """One for each test that passed without reaching an assertion."""
    missed = Coverage.of(shown).missed
    first_missed: dict[tuple[str, str], GuardedAssertion] = {}
    for assertion in watched:
        if assertion.place in missed:
            first_missed.setdefault((assertion.place.path, assertion.test), assertion)
    for (path, title), assertion in first_missed.items():
        statuses = {case.status for case in shown.cases.values() if case.has_title(path, title)}
        if statuses == {"passed"}:
            message = f"{title} passes without ever reaching this line"
            line = assertion.place.line
            yield Finding(ITEM, path, message, "open", assertion.excerpt, "assertion-never-runs", line, doubt=True)
