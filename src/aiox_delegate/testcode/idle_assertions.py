"""Assertions that a change writes, and that would let wrong code pass."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from aiox_delegate.testcode import file_roles
from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.constructs import dotted_name
from aiox_delegate.testcode.context import FindTests, Version
from aiox_delegate.testcode.disarmed_assertions import Flaw, find_disarmed
from aiox_delegate.testcode.stray_functions import find_stray_functions
from aiox_delegate.testcode.syntax_tree import Node, walk
from aiox_delegate.testcode.vague_assertions import find_unchecked_result
from aiox_delegate.testcode.weaknesses import Weakness
from aiox_delegate.testcode.written_code import written_functions
from aiox_delegate.testcode.written_tests import WrittenTest, WrittenTests

_REPLACES = r"(?:^|\.)(?:patch|patch\.object|setattr|mock\.method)$|\bspyOn\.mock(?:Return|Resolved|Impl)|\bstub\.\w"


def find_idle_assertions(files: Sequence[Version], find_tests: FindTests) -> Iterator[Weakness]:
    written = WrittenTests(files)
    tests = list(written)
    if not tests and not any(file_roles.role(path) == "test" for path, _, _ in files):
        return
    functions = written_functions(files)
    callers: defaultdict[str, list[WrittenTest]] = defaultdict(list)
    for test in tests:
        called = functions.keys() & test.called_names(test.nodes)
        for name in sorted(called):
            callers[name].append(test)
        yield from _flaws_of(written, test, {name for name in called if functions[name].is_added})
    for name, calling_tests in callers.items():
        yield from find_unchecked_result(functions[name], calling_tests)
    yield from find_stray_functions(files, functions, find_tests)


def _flaws_of(written: WrittenTests, test: WrittenTest, new_functions: set[str]) -> Iterator[Weakness]:
    for rule, node, predicate in (*find_disarmed(test), *_asserted_mocks(test, new_functions)):
        if written.is_new(test, node):
            yield test.doubt(rule, node, f"{test.title} {predicate}")
    if new_functions.intersection(re.findall(r"\w+", " ".join(test.skip_conditions))):
        message = f"{test.title} skips itself, depending on what the new code returns"
        yield test.doubt("skips-on-result", test.body, message)


def _asserted_mocks(test: WrittenTest, new_functions: set[str]) -> Iterator[Flaw]:
    """A test that replaces a new function, and then asserts on a call of it, has tested the replacement."""
    source = test.source
    for name in sorted(new_functions):
        replacing = (each for each in test.nodes if each.type in kinds.CALLS and _replaces(test, each, name))
        call = next(replacing, None)
        if call is None or "wraps" in source.label(call):
            continue
        later = [each for each in test.assertions if each.start_byte > call.start_byte]
        if any(name in test.called_names(list(walk(each))) for each in later):
            yield Flaw("asserts-on-mock", call, f"replaces {name} with a mock, and then checks what the mock returns")


def _replaces(test: WrittenTest, call: Node, name: str) -> bool:
    names_it = re.search(rf"['\".]{re.escape(name)}['\"]", test.source.label(call))
    return bool(names_it and re.search(_REPLACES, dotted_name(test.source, call)))
