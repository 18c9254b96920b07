"""New tests that call a function, and that any result of it would satisfy."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.assertions import cannot_fail, compared_by, ends_in_true, only_asks_if_it_exists
from aiox_delegate.testcode.constructs import bound_value, dotted_name
from aiox_delegate.testcode.loose_assertions import IS_POSITIVE, VAGUE, asks_if_truthy
from aiox_delegate.testcode.syntax_tree import Node
from aiox_delegate.testcode.weaknesses import Weakness
from aiox_delegate.testcode.written_code import WrittenFunction
from aiox_delegate.testcode.written_tests import WrittenTest

_OF_BEING_FOUND = r"(?i)none|null|nil\b|defined"
_EXPECTS_AN_ERROR = r"(?i)raise|throw|reject"
_EXPECTS_NO_ERROR = r"(?i)(?:doesNot|not\.?(?:to)?)(?:throw|reject)"
_IS_ABOUT_SAMENESS = r"(?i)determin|stable|same|equal|idempot|cach|memo|consisten|repeat|ident|singleton|hash|twice"
_IS_ABOUT_RUNNING = r"(?i)crash|panic|raise|throw|error|fail|smoke|hang|leak|accept|allow|valid|tolera|without"
_IS_ABOUT_RUNNING += r"|none|null|empty|missing"
_ORDERS = r"(?i)cmp|compar|index|find"  # The sign of such a result is all that there is to check.


def find_unchecked_result(function: WrittenFunction, tests: list[WrittenTest]) -> Iterator[Weakness]:
    """One exact assertion in any test that calls the function is enough. An expected error says nothing of results."""
    if function.is_unpredictable:
        return
    vague: list[tuple[WrittenTest, Node]] = []
    for test in tests:
        for assertion in test.assertions:
            if _is_vague(test, assertion, function):
                vague.append((test, assertion))
            elif not re.search(_EXPECTS_AN_ERROR, dotted_name(test.source, assertion)):
                return
        if not test.assertions and not test.is_hollow:
            return
    # Where no test asserts anything, the rule `no-assertion` has said so.
    if any(test.assertions for test in tests) and function.gives_a_value:
        vague += [(test, test.body) for test in tests if not test.assertions]
    if not function.is_added:
        # Old tests pin an old function's results, and a test for a crash needs no more than to get through.
        vague = [(test, node) for test, node in vague if test.is_added and not re.search(_IS_ABOUT_RUNNING, test.title)]
    for test, node in vague[:1]:
        yield test.doubt(
            "result-unchecked", node, f"no new test compares what {function.name} returns with a known value"
        )


def _is_vague(test: WrittenTest, assertion: Node, function: WrittenFunction) -> bool:
    source = test.source
    text = source.label(assertion)
    if not function.is_added and not function.gives_a_value and re.search(_OF_BEING_FOUND, text):
        return False  # That an old look-up now finds something may be the whole change.
    if VAGUE.search(text) or (re.search(IS_POSITIVE, text) and not re.search(_ORDERS, function.name)):
        return True
    if re.search(_EXPECTS_NO_ERROR, dotted_name(source, assertion)) or only_asks_if_it_exists(source, assertion):
        return function.gives_a_value
    is_about_sameness = re.search(_IS_ABOUT_SAMENESS, test.title) is not None
    if cannot_fail(source, assertion):
        return not ends_in_true(source, assertion) and not is_about_sameness
    values = [_value_of(test, each) for each in compared_by(source, assertion)]
    if not values or not all(test.called_names([each]) == {function.name} for each in values):
        return False
    if len(values) == 2:  # The code under test has supplied the expected value.
        return source.label(values[0]) == source.label(values[1]) and not is_about_sameness
    return len(values) == 1 and asks_if_truthy(source, assertion) and function.gives_a_value


def _value_of(test: WrittenTest, expression: Node) -> Node:
    """What a variable holds, if the test assigns it once. Any other expression is given back."""
    if expression.type != "identifier":
        return expression
    bindings = (bound_value(test.source, node) for node in test.nodes if node.type in kinds.BINDINGS)
    values = [each[1] for each in bindings if each and each[0] == test.source.label(expression)]
    return values[0] if len(values) == 1 else expression
