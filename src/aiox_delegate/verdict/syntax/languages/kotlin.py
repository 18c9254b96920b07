"""Tests of kotlin.test, JUnit and Kotest."""

import re
from collections.abc import Iterator

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.languages import java
from aiox_delegate.verdict.syntax.outline import FOCUSED, SKIPPED, Block, Kind, Reach, skipped_unless
from aiox_delegate.verdict.syntax.syntax_tree import Node, Source, arguments_of, child, parts, string_value, walk

ASSERTION = java.ASSERTION + r"|(?:^|\.)(?:should|coVerify)\w*(?:\.|$)"

_TESTS = {"test", "it", "should", "then", "expect", "scenario"}
_GROUPS = {"describe", "context", "given", "when", "and", "feature"}

skips = java.skips


def blocks(source: Source) -> Iterator[Block]:
    yield from java.blocks(source)
    if re.search(rb"Spec ?\(|Spek ?\(", source.text):
        for node in walk(source.root):
            if node.type == "call_expression":
                yield from _kotest_block(source, node)


def _kotest_block(source: Source, call: Node) -> Iterator[Block]:
    """Reads `test("title") { }` and `"title" { }`, each with or without `.config(...)`."""
    body = child(child(call, {"annotated_lambda"}), {"lambda_literal"})
    if body is None:
        return
    head = parts(call)[0]
    marks = set()
    configuration = re.search(r"\.config ?\((.*)\)$", source.label(head))
    if configuration and head.type == "call_expression" and parts(parts(head)[0]):
        head = parts(parts(head)[0])[0]
        if switch := re.search(r"\benabled(?:If)? ?= ?(?!true| )([^,]*)", configuration[1]):
            marks.add(skipped_unless(switch[1]))
    word, title = "test", head
    if head.type == "call_expression" and arguments_of(head):
        word, title = source.label(parts(head)[0]).strip("`").lower(), arguments_of(head)[0]
    if title.type not in syntax_tree.STRINGS or word.removeprefix("x") not in _TESTS | _GROUPS:
        return
    name = string_value(source, title)
    if word.startswith("x") or name.startswith("!"):
        marks.add(SKIPPED)
    if name.startswith("f:"):
        marks.add(FOCUSED)
    kind = Kind.GROUP if word.removeprefix("x") in _GROUPS else Kind.TEST
    yield Block(kind=kind, name=re.sub(r"^(?:!|f:)", "", name), node=call, body=body, marks=frozenset(marks))


def reach(path: str) -> Reach:
    """Gradle looks at every class of a test source set, whatever the name of its file."""
    return Reach.ALL
