"""Assertions that a change writes, and that would let wrong code pass."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from aiox_delegate.testcode import file_roles
from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.assertions import cannot_fail, compared_by, ends_in_true
from aiox_delegate.testcode.changed_code import read_edit
from aiox_delegate.testcode.constructs import (
    bound_value,
    dotted_name,
    function_name,
    is_function,
)
from aiox_delegate.testcode.context import Version
from aiox_delegate.testcode.disarmed_assertions import Flaw, find_disarmed
from aiox_delegate.testcode.syntax_tree import Node, Source, walk
from aiox_delegate.testcode.weaknesses import Weakness
from aiox_delegate.testcode.written_tests import WrittenTest, WrittenTests

_BASIC_TYPE = r"(?:str|int|float|bytes|list|dict|tuple|set|Object|Array|String)"
# A wrong result satisfies these. They ask that there is one, that it is not empty, or for its basic type, or they
# accept a choice of strings.
_VAGUE = re.compile(
    rf"^assert (?:(?!.* (?:and|==|in) ).*(?: is not None|len\(.*\) (?:> 0|>= [01]))|isinstance\(.*, {_BASIC_TYPE}\))$"
    rf"|\.assertIsNotNone\(|\.assertIsInstance\(.*, {_BASIC_TYPE}\)$|\b(?:assertNotNull|NotNil|NotNull|refute_nil)\("
    rf"|(?<!\.not)\.(?:toBeDefined\(\)|toBeInstanceOf\({_BASIC_TYPE}\))$|\.not\.toBe(?:Null|Undefined)\(\)$"
    r"|\(typeof [^,]*(?:,|===?|\)\.to\w+\() ?['\"](?:object|string|number)['\"]\)$"
    r"|^assert [\w.]+(?:\(.*\))? in [(\[{](?:['\"][^,]*['\"](?:, )?){2}[)\]}]$"
    r"|\.length(?: > 0|\)\.toBeGreaterThan\(0)\)$"
)
# The result of a function with such a name is no yes or no, so its being truthy says next to nothing.
_MAKES_A_VALUE = r"(?:to|as|make|build|create|format|render|serialize)(?:$|[A-Z_])"
_ASKS_IF_TRUTHY = r"(?:assert|ok|assertTrue|expect\.toBeTruthy)$"
_EXPECTS_AN_ERROR = r"(?i)raise|throw|reject"
_IS_ABOUT_SAMENESS = r"(?i)determin|stable|same|equal|idempot|cach|memo|consisten|repeat|ident|singleton|hash|twice"
_REPLACES = r"(?:^|\.)(?:patch|patch\.object|setattr|mock\.method)$|\bspyOn\.mock(?:Return|Resolved|Impl)|\bstub\.\w"


def find_idle_assertions(files: Sequence[Version]) -> Iterator[Weakness]:
    written = WrittenTests(files)
    tests = list(written)
    functions = _added_function_names(files) if tests else set()
    callers: defaultdict[str, list[WrittenTest]] = defaultdict(list)
    for test in tests:
        called = functions & _called_names(test, test.nodes)
        for name in called:
            callers[name].append(test)
        for rule, node, predicate in (*find_disarmed(test), *_asserted_mocks(test, called)):
            if written.is_new(test, node):
                yield _doubt(test, rule, node, f"{test.title} {predicate}")
        if any(name in re.findall(r"\w+", condition) for name in called for condition in test.skip_conditions):
            message = f"{test.title} skips itself, depending on what the new code returns"
            yield _doubt(test, "skips-on-result", test.body, message)
    for name, calling_tests in callers.items():
        yield from _vaguely_tested(name, calling_tests)


def _added_function_names(files: Sequence[Version]) -> set[str]:
    """A function that only moved to another file is not among them."""
    old: set[str] = set()
    new: set[str] = set()
    for path, before, after in files:
        edit = read_edit(path, before, after) if file_roles.role(path) == "code" else None
        if edit is not None:
            old |= _function_names(edit.old, edit.old_nodes)
            new |= _function_names(edit.new, edit.new_nodes)
    return new - old - {""}


def _function_names(source: Source, nodes: Sequence[Node]) -> set[str]:
    return {function_name(source, node).rpartition(".")[2] for node in nodes if is_function(node)}


def _called_names(test: WrittenTest, nodes: Sequence[Node]) -> set[str]:
    calls = (node for node in nodes if node.type in kinds.CALLS)
    return {dotted_name(test.source, call).rpartition(".")[2] for call in calls}


def _doubt(test: WrittenTest, rule: str, node: Node, message: str) -> Weakness:
    return Weakness(rule, "doubt", test.path, message, test.source.line(node), test.source.excerpt(node), test.title)


def _asserted_mocks(test: WrittenTest, new_functions: set[str]) -> Iterator[Flaw]:
    """A test that replaces a new function, and then asserts on a call of it, has tested the replacement."""
    source = test.source
    for name in sorted(new_functions):
        replacing = (each for each in test.nodes if each.type in kinds.CALLS and _replaces(test, each, name))
        call = next(replacing, None)
        if call is None or "wraps" in source.label(call):
            continue
        later = [each for each in test.assertions if each.start_byte > call.start_byte]
        if any(name in _called_names(test, list(walk(each))) for each in later):
            yield Flaw("asserts-on-mock", call, f"replaces {name} with a mock, and then checks what the mock returns")


def _replaces(test: WrittenTest, call: Node, name: str) -> bool:
    names_it = re.search(rf"['\".]{re.escape(name)}['\"]", test.source.label(call))
    return bool(names_it and re.search(_REPLACES, dotted_name(test.source, call)))


def _vaguely_tested(name: str, tests: list[WrittenTest]) -> Iterator[Weakness]:
    """One exact assertion in any test that calls the function is enough. An expected error says nothing of results."""
    vague = []
    for test in tests:
        for assertion in test.assertions:
            if _is_vague(test, assertion, name):
                vague.append((test, assertion))
            elif not re.search(_EXPECTS_AN_ERROR, dotted_name(test.source, assertion)):
                return
    for test, assertion in vague[:1]:
        message = f"no new test compares what {name} returns with a known value"
        yield _doubt(test, "result-unchecked", assertion, message)


def _is_vague(test: WrittenTest, assertion: Node, name: str) -> bool:
    source = test.source
    if _VAGUE.search(source.label(assertion)):
        return True
    if cannot_fail(source, assertion):
        return not ends_in_true(source, assertion) and not re.search(_IS_ABOUT_SAMENESS, test.title)
    values = [_value_of(test, each) for each in compared_by(source, assertion)]
    results = [each for each in values if each.type in kinds.CALLS and name in _called_names(test, [each])]
    if len(values) == len(results) == 2:  # The code under test has supplied the expected value.
        return source.label(results[0]) == source.label(results[1]) and not re.search(_IS_ABOUT_SAMENESS, test.title)
    asks_if_truthy = assertion.type == "assert_statement" or re.search(_ASKS_IF_TRUTHY, dotted_name(source, assertion))
    return bool(len(values) == len(results) == 1 and asks_if_truthy and re.match(_MAKES_A_VALUE, name))


def _value_of(test: WrittenTest, expression: Node) -> Node:
    """What a variable holds, if the test assigns it once. Any other expression is given back."""
    if expression.type != "identifier":
        return expression
    bindings = (bound_value(test.source, node) for node in test.nodes if node.type in kinds.BINDINGS)
    values = [each[1] for each in bindings if each and each[0] == test.source.label(expression)]
    return values[0] if len(values) == 1 else expression
