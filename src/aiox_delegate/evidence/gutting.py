"""New tests that still pass when a function that the change adds is gutted, so that it does nothing."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.before_and_after import ITEM
from aiox_delegate.evidence.changed_coverage import Version
from aiox_delegate.evidence.check_in_copy import Trial
from aiox_delegate.evidence.probe import SuiteProbe
from aiox_delegate.evidence.shown import Shown
from aiox_delegate.evidence.trials import Bench, with_contents
from aiox_delegate.model.errors import some
from aiox_delegate.model.review import Finding
from aiox_delegate.model.suite import CaseResult, Place
from aiox_delegate.testcode.grammars import language_of

if TYPE_CHECKING:
    from aiox_delegate.testcode.added_functions import AddedFunction

_MOST_GUTTED = 6  # Each costs a run of the new tests.
_SLOWDOWN, _GRACE_SECONDS = 2, 10  # A gutted function can leave a loop running for ever.
_CAN_RUN_CHOSEN_TESTS = ("python", "javascript", "go")


class Gutted(Struct, frozen=True):
    """A function to gut."""

    path: str
    source: bytes
    function: "AddedFunction"
    statements: tuple[Place, ...]  # The changed ones in it.


def added_functions(code: Sequence[Version], statements: Iterable[Place]) -> list[Gutted]:
    """The largest come first. A function of statements that only moved is left out."""
    from aiox_delegate.testcode import added_functions as reader  # Start-up: as for the changed statements.

    places: dict[str, list[Place]] = {}
    for place in statements:
        places.setdefault(place.path, []).append(place)
    found = []
    for path, before, after in code:
        if path not in places or after is None:
            continue
        for function in reader.added_functions(path, before, after):
            inside = tuple(place for place in places[path] if function.line <= place.line <= function.end_line)
            if inside:
                found.append(Gutted(path, after, function, inside))
    return sorted(found, key=lambda each: -len(each.statements))


def plans(seen: Observation, functions: Sequence[Gutted], like: Trial, before: Shown) -> dict[Gutted, Trial]:
    """`like` has the checks, and chooses the new tests. Where it cannot, one run of the whole suite has to do."""
    if not functions:
        return {}
    from aiox_delegate.testcode.added_functions import gut

    can_choose = like.chosen_files is not None and language_of(functions[0].path) in _CAN_RUN_CHOSEN_TESTS
    timeout = _SLOWDOWN * sum(result.seconds for result in before.results if result.may_run_tests) + _GRACE_SECONDS
    trials = {}
    for each in functions[: _MOST_GUTTED if can_choose else 1]:
        trees = with_contents(seen.checkout, seen.trees, [(each.path, gut(each.source, [each.function]))])
        trials[each] = replace(like, label="gutted", trees=trees, timeout=timeout, is_altered=True)
    return trials


def doubts(bench: Bench, trials: dict[Gutted, Trial], new_tests: Sequence[CaseResult]) -> Iterator[Finding]:
    """If the new tests depend on some added function, then an old test may answer for another, such as a helper."""
    survivors = [each for each, trial in trials.items() if _all_pass(bench.show_confined(trial), new_tests)]
    if len(survivors) < len(trials):
        survivors = [each for each in survivors if _suite_passes(bench, trials[each])]
    names = some((case.name for case in new_tests), 3) or "the new tests"
    for path, function in ((each.path, each.function) for each in survivors):
        message = f"the new tests still pass when {function.name} is gutted, so they do not depend on what it does"
        detail = f"{function.name} was made to return at once, and these passed: {names}"
        yield Finding(ITEM, path, message, "open", detail, "passes-when-gutted", function.line, doubt=True)


def _all_pass(shown: Shown, new_tests: Sequence[CaseResult]) -> bool:
    """With no result of each test, the exit code has to do."""
    return all(shown.status(case) == "passed" for case in new_tests) if new_tests else shown.passed


def _suite_passes(bench: Bench, trial: Trial) -> bool:
    return bench.show_confined(replace(trial, probe=SuiteProbe(is_trial=True))).passed
