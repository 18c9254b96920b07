"""New assertions that a passing test may never reach. Only a run can tell whether it does."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from aiox_delegate.model.suite import Place
from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.assertions import fails_outright, find_escapes
from aiox_delegate.testcode.constructs import condition_of, contains, is_constant, is_function, statements_in, unwrapped
from aiox_delegate.testcode.context import Version
from aiox_delegate.testcode.marks import is_guard
from aiox_delegate.testcode.out_of_reach import is_out_of_reach
from aiox_delegate.testcode.syntax_tree import Node, ancestors
from aiox_delegate.testcode.written_tests import WrittenTest, WrittenTests

_MEASURED_LANGUAGES = ("python", "javascript")
_NEVER_EMPTY = r"[\[(]|range\(|[A-Z][A-Z_\d]+\b"


class GuardedAssertion(Struct, frozen=True):
    place: Place
    test: str  # Its title.
    excerpt: str


def guarded_assertions(files: Sequence[Version]) -> Iterator[GuardedAssertion]:
    written = WrittenTests(files)
    for test in written:
        source = test.source
        if source.language not in _MEASURED_LANGUAGES:
            continue
        for statement in (*_guarded_statements(test), *_after_an_expected_error(test)):
            if written.is_new(test, statement):
                place = Place(test.path, source.line(statement), source.column(statement), source.last_line(statement))
                yield GuardedAssertion(place, test.title, source.excerpt(statement, most=2))


def _guarded_statements(test: WrittenTest) -> Iterator[Node]:
    first_return = _first_early_return(test)
    for assertion in test.assertions:
        statement = _statement_of(assertion)
        if statement is None or fails_outright(test.source, assertion) or is_out_of_reach(test.source, statement):
            continue
        if statement.start_byte > first_return or _is_guarded(test, statement):
            yield statement


def _after_an_expected_error(test: WrittenTest) -> Iterator[Node]:
    """The last statement of a `with raises(…)` block that has several. An earlier one may raise the error first."""
    for node in test.nodes:
        if node.type != "with_statement" or not re.match(r"with [\w.]*[rR]aises", test.source.label(node)):
            continue
        for last in statements_in(node.child_by_field_name("body"))[1:][-1:]:
            is_simple = last.type in ("expression_statement", "assert_statement")
            if is_simple and not fails_outright(test.source, unwrapped(last)):
                yield last


def _first_early_return(test: WrittenTest) -> int:
    """Its offset, or the end of the test. A return on another platform, or for want of a tool, is a way to skip."""
    for escape in find_escapes(test.source, test.body, test.nodes, test.assertions):
        if escape.type in kinds.RETURNS and not _depends_on_the_machine(test, escape):
            return escape.start_byte
    return test.body.end_byte


def _statement_of(assertion: Node) -> Node | None:
    """None for an assertion that is only a part of a statement."""
    if assertion.type == "assert_statement":
        return assertion
    for node in (assertion, *ancestors(assertion)):
        if node.type == "expression_statement":
            return node if assertion in (node, unwrapped(node)) else None
    return None


def _surroundings(test: WrittenTest, node: Node) -> list[Node]:
    return [outer for outer in ancestors(node) if outer != test.body and contains(test.body, outer)]


def _depends_on_the_machine(test: WrittenTest, node: Node) -> bool:
    branches = (outer for outer in _surroundings(test, node) if outer.type in kinds.BRANCHES)
    return any(is_guard(test.source.label(condition_of(branch))) for branch in branches)


def _is_guarded(test: WrittenTest, statement: Node) -> bool:
    around = _surroundings(test, statement)
    # Of two branches, one may rightly be left out.
    has_an_else = any(outer.child_by_field_name("alternative") for outer in around if outer.type in kinds.BRANCHES)
    if has_an_else or _depends_on_the_machine(test, statement):
        return False
    return any(_may_be_passed_by(test, outer) for outer in around)


def _may_be_passed_by(test: WrittenTest, node: Node) -> bool:
    if node.type not in kinds.LOOPS:
        return node.type in kinds.BRANCHES or node.type in kinds.HANDLERS or is_function(node)
    items = node.child_by_field_name("right")
    if items is None:
        return True
    return not is_constant(test.source, items) and not re.match(_NEVER_EMPTY, test.source.label(items))
