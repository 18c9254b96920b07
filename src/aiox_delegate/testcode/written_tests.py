"""The tests that a change adds or edits, as syntax trees."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from aiox_delegate.testcode import file_roles
from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.assertions import find_assertions
from aiox_delegate.testcode.constructs import dotted_name
from aiox_delegate.testcode.context import Version
from aiox_delegate.testcode.marks import SKIPPED, UNCOLLECTED, Marks, conditions, is_guard
from aiox_delegate.testcode.read_tests import TestFile, outlined
from aiox_delegate.testcode.syntax_tree import Node, Source, parse, walk
from aiox_delegate.testcode.weaknesses import Weakness

_MOST_SOUGHT = 2000  # Each search reads all the old text again.


class WrittenTest(Struct, frozen=True, kw_only=True):
    path: str
    title: str
    source: Source
    body: Node
    nodes: list[Node]  # All those of its body.
    assertions: list[Node]
    skip_conditions: Marks
    assertion_pattern: str  # What names an assertion in its language.
    is_added: bool  # The file had no test of its name before.
    is_hollow: bool  # It has no assertion, and checks nothing by other means.

    def called_names(self, nodes: Sequence[Node]) -> set[str]:
        calls = (node for node in nodes if node.type in kinds.CALLS)
        return {dotted_name(self.source, call).rpartition(".")[2] for call in calls}

    def doubt(self, rule: str, node: Node, message: str) -> Weakness:
        source = self.source
        return Weakness(rule, "doubt", self.path, message, source.line(node), source.excerpt(node), self.title)


class WrittenTests:
    def __init__(self, files: Sequence[Version]) -> None:
        self._files = [version for version in files if _holds_tests(version[0])]
        self._sought = 0

    def __iter__(self) -> Iterator[WrittenTest]:
        """Tests that do not run are left out."""
        for path, before, after in self._files:
            old, new = parse(path, before or b""), parse(path, after or b"")
            if old is not None and new is not None:
                yield from _written(outlined(path, old), outlined(path, new))

    def is_new(self, test: WrittenTest, node: Node) -> bool:
        """Whether no file of the change held these words before. Text that moved or was reformatted is not new."""
        self._sought += 1
        return self._sought <= _MOST_SOUGHT and _words(test.source.bytes_of(node)) not in self._old_words

    @cached_property
    def _old_words(self) -> bytes:
        return b"\n".join(_words(before or b"") for _, before, _ in self._files)


def _holds_tests(path: str) -> bool:
    is_test_file = file_roles.role(path) == "test" and not file_roles.is_sample(path)
    return is_test_file or path.endswith(".rs")


def _written(old: TestFile, new: TestFile) -> Iterator[WrittenTest]:
    pattern = new.language.ASSERTION
    old_names = {test.block.name for test in old.outline.tests}
    for test in new.tests_missing_from(old):
        body = test.block.body
        if body is None or (test.own | test.inherited) & {SKIPPED, UNCOLLECTED}:
            continue
        nodes = list(walk(body))
        assertions = find_assertions(new.source, nodes, pattern)
        yield WrittenTest(
            path=new.path,
            title=test.scope + test.block.name,
            source=new.source,
            body=body,
            nodes=nodes,
            assertions=assertions,
            skip_conditions=frozenset(each for each in conditions(test.own) if not is_guard(each)),
            assertion_pattern=pattern,
            is_added=test.block.name not in old_names,
            is_hollow=not assertions and new.case(test).is_hollow,
        )


def _words(text: bytes) -> bytes:
    return b" %b " % b" ".join(re.findall(rb"[\w\x80-\xff]+", text))
