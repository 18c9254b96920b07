"""The calls that tests make of a file's functions, with the literals that go in and those that are expected."""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import FindTests
from aiox_delegate.verdict.syntax.file_roles import role
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    call_of,
    child,
    function_name,
    is_function,
    literal_value,
    parse,
    parts,
    walk,
)
from aiox_delegate.verdict.syntax.tells.tell import Side, statement_around

_MOST_NAMES = 50
_MOST_EXAMPLES = 500
_MOST_LITERALS = 20  # Among more, some literal fits by chance.
_STATEMENTS_AFTER = 2  # A test may keep a result in a variable, and look at it in the next statements.


class Example(Struct, frozen=True):
    place: str  # As `path:line`.
    function: str
    inputs: tuple[str, ...]
    expected: tuple[str, ...]


class Examples:
    """The search for tests takes a call of git, so it waits until a rule has a suspect."""

    def __init__(self, side: Side, find_tests: FindTests) -> None:
        self._side = side
        self._find_tests = find_tests

    def __iter__(self) -> Iterator[Example]:
        return iter(self._found)

    @cached_property
    def _found(self) -> list[Example]:
        names = {function_name(self._side.source, node) for node in self._side.nodes if is_function(node)}
        sought = sorted(name for name in names if re.fullmatch(r"[A-Za-z]\w+", name))[:_MOST_NAMES]
        found: list[Example] = []
        for path, text in self._find_tests(sought) if sought else ():
            source = parse(path, text) if role(path) == "test" else None
            if source is not None and len(found) < _MOST_EXAMPLES:
                found += _examples_in(path, source, sought)
        return found[:_MOST_EXAMPLES]


def _examples_in(path: str, source: Source, names: list[str]) -> Iterator[Example]:
    for word in source.words("|".join(names)):
        call = call_of(word)
        arguments = child(call, syntax_tree.ARGUMENTS)
        if call is None or arguments is None:
            continue
        inputs = list(_values(source, arguments))
        around = [value for statement in _checking(call) for value in _values(source, statement)]
        expected = [value for value in around if value not in inputs]
        if len(inputs) + len(expected) <= _MOST_LITERALS:
            texts = (tuple(literal_value(source, each) or "" for each in side) for side in (inputs, expected))
            yield Example(f"{path}:{source.line(call)}", source.label(word), *texts)


def _checking(call: Node) -> list[Node]:
    """The statements that may say what the call should give."""
    statement = statement_around(call)
    statements = [statement]
    if any(node.type in syntax_tree.BINDINGS for node in (statement, *parts(statement))):
        following = statement.next_named_sibling
        while following is not None and len(statements) <= _STATEMENTS_AFTER:
            statements.append(following)
            following = following.next_named_sibling
    return statements


def _values(source: Source, top: Node) -> Iterator[Node]:
    """The literals, without the keys of records."""
    for node in walk(top, stop_at=lambda each: literal_value(source, each) is not None):
        if literal_value(source, node) is not None and not is_key(node):
            yield node


def is_key(node: Node) -> bool:
    return node.parent is not None and node.parent.type in syntax_tree.PAIRS and parts(node.parent)[0] == node
