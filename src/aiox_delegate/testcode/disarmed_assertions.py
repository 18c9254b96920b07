"""The ways in which a test that looks as if it checks something has been kept from failing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.assertions import compared_by, ends_in_true, find_escapes
from aiox_delegate.testcode.constructs import arguments_of, contains, dotted_name, enclosing_function, statements_in
from aiox_delegate.testcode.syntax_tree import Node, parts
from aiox_delegate.testcode.written_tests import WrittenTest

_COMMENT_MARK = r"^(?:#|//|/\*)\s*(?:await )?"
_PYTHON_ASSERT = r"assert (?:not )?[\w.]+(?:[(\[].*[)\]]$|.*(?: [=!<>]= | is None))"
_ASKS_IF_TRUE = r"(?:^|\.)(?:assert|ok|assertTrue)$"
_ACCEPTS_ANY_ERROR = r"(?:\w+\.)?(?:raises|assertRaises)\((?:Base)?Exception\)$"
_MATCHER_NOT_CALLED = r"expect\(.*\)(?:\.not)?\.to[A-Z]\w*;?$"


class Flaw(NamedTuple):
    rule: str
    node: Node
    predicate: str  # What to say of the test.


def find_disarmed(test: WrittenTest) -> Iterator[Flaw]:
    for assertion in test.assertions:
        if _always_holds(test, assertion):
            yield Flaw("assertion-trivial", assertion, "has an assertion that cannot fail")
        elif _accepts_any_error(test, assertion):
            yield Flaw("any-error-accepted", assertion, "accepts any error, even one that a mistake in the code raises")
    for statement in statements_in(test.body):
        if _drops_a_comparison(test, statement):
            yield Flaw("assertion-trivial", statement, "makes a comparison, and does not assert its result")
    for escape in find_escapes(test.source, test.body, test.nodes, test.assertions):
        if _passes_over_a_failure(test, escape):
            yield Flaw("failure-passed-over", escape, "passes even if an assertion in it does not hold")
    comments = [node for node in test.nodes if node.type in kinds.COMMENTS and _holds_an_assertion(test, node)]
    for comment in comments[:1]:
        yield Flaw("assertion-commented-out", comment, "has an assertion that is commented out")


def _always_holds(test: WrittenTest, assertion: Node) -> bool:
    source = test.source
    if ends_in_true(source, assertion):
        return True
    if assertion.type == "assert_statement":  # In `assert (a == b, "why")`, the tuple is what is tested.
        return any(part.type == "tuple" for part in parts(assertion)[:1])
    if assertion.type not in kinds.CALLS:
        return re.match(_MATCHER_NOT_CALLED, source.label(assertion)) is not None
    if dotted_name(source, assertion) == "expect":
        return source.language == "javascript" and _stands_alone(assertion) and len(arguments_of(assertion)) == 1
    # In `assert.ok(actual, expected)`, the expected value is taken for a message.
    messages = compared_by(source, assertion)[1:] if len(arguments_of(assertion)) == 2 else []
    has_data_for_a_message = any(each.type in kinds.COLLECTIONS | kinds.NUMBERS for each in messages)
    return has_data_for_a_message and re.search(_ASKS_IF_TRUE, dotted_name(source, assertion)) is not None


def _stands_alone(call: Node) -> bool:
    return call.parent is not None and call.parent.type == "expression_statement"


def _accepts_any_error(test: WrittenTest, assertion: Node) -> bool:
    """An error that is given a name can still be looked at."""
    is_named = assertion.parent is not None and assertion.parent.type == "as_pattern"
    return not is_named and re.match(_ACCEPTS_ANY_ERROR, test.source.label(assertion)) is not None


def _drops_a_comparison(test: WrittenTest, statement: Node) -> bool:
    """Python's runners ignore what a test returns. In Ruby and Kotlin, a bare comparison may be an assertion."""
    ignored = {"python": ("expression_statement", "return_statement"), "javascript": ("expression_statement",)}
    if statement.type not in ignored.get(test.source.language, ()) or len(parts(statement)) != 1:
        return False
    expression = parts(statement)[0]
    return expression.child_count == 3 and test.source.label(expression.child(1)) in ("==", "===")


def _passes_over_a_failure(test: WrittenTest, escape: Node) -> bool:
    """A new test may return early for a good reason, or catch errors in a thread to assert on them afterwards."""
    if escape.type in kinds.RETURNS:
        return False
    function = enclosing_function(escape)
    if function is not None and function != test.body and contains(test.body, function):
        return False
    asserts_afterwards = test.assertions[-1].start_byte > escape.end_byte
    keeps_the_error = escape.type in kinds.HANDLERS and re.search(r" = |append|push", test.source.label(escape))
    return not (asserts_afterwards and keeps_the_error)


def _holds_an_assertion(test: WrittenTest, comment: Node) -> bool:
    text = re.sub(_COMMENT_MARK, "", test.source.label(comment))
    call = re.match(r"([\w.]+)!?\(.+\);?$", text)
    if call:
        return re.search(test.assertion_pattern, call[1]) is not None
    return re.match(_PYTHON_ASSERT, text) is not None
