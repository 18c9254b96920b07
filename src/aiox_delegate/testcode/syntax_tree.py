"""A source file's syntax tree, and the few ways in which it is searched."""

import re
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator
from functools import cache, cached_property, lru_cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.grammars import DEEPEST_TREE, LARGEST_FILE, grammar_of, language_of

__all__ = ["Node", "Source", "ancestors", "child", "parse", "parts", "walk"]

DEEPEST = 60  # No search goes further outwards, or along a chain, than this.
_LONGEST_LABEL = 500
_LONGEST_SHOWN_LINE = 160


class Source:
    def __init__(self, text: bytes, grammar: str, language: str) -> None:
        self.text = text
        self.language = language
        self.is_typescript = grammar in ("typescript", "tsx")
        self.root = _parser(grammar).parse(text).root_node

    def bytes_of(self, node: Node) -> bytes:
        return self.text[node.start_byte : node.end_byte]

    def label(self, node: Node | None) -> str:
        """The start of the node's text, on one line."""
        if node is None:
            return ""
        end = min(node.end_byte, node.start_byte + _LONGEST_LABEL)
        return " ".join(self.text[node.start_byte : end].decode(errors="replace").split())

    def field(self, node: Node, name: str) -> str:
        return self.label(node.child_by_field_name(name))

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer(rb"\n", self.text)]

    def line_at(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset) + 1

    def line(self, node: Node) -> int:
        return self.line_at(node.start_byte)

    def column(self, node: Node) -> int:
        """In characters, from 0."""
        line_start = self.text.rfind(b"\n", 0, node.start_byte) + 1
        return len(self.text[line_start : node.start_byte].decode(errors="replace"))

    def last_line(self, node: Node) -> int:
        return self.line_at(max(node.start_byte, node.end_byte - 1))

    def excerpt(self, node: Node, most: int = 4) -> str:
        """The node's first few lines, numbered."""
        first = self.line(node)
        last = min(self.last_line(node), first + most - 1)
        return "\n".join(f"{number}: {self._shown_line(number)}" for number in range(first, last + 1))

    def _shown_line(self, number: int) -> str:
        start = self._line_ends[number - 2] + 1 if number > 1 else 0
        line = self.text[start : start + _LONGEST_SHOWN_LINE].partition(b"\n")[0]
        return line.decode("utf-8-sig", errors="replace").rstrip()

    def words(self, pattern: str, within: Node | None = None) -> Iterator[Node]:
        """The identifiers and keywords that match the pattern whole. This is far quicker than a walk."""
        within = within or self.root
        for match in _whole_word(pattern).finditer(self.text, within.start_byte, within.end_byte):
            node = within.descendant_for_byte_range(*match.span())
            if node and node.byte_range == match.span() and (node.type in kinds.NAMES or not node.is_named):
                yield node

    def mentions(self, pattern: str, within: Node | None = None) -> bool:
        return any(self.words(pattern, within))


@lru_cache(256)
def _whole_word(pattern: str) -> re.Pattern[bytes]:
    return re.compile(rf"(?<![\w$])(?:{pattern})(?![\w$])".encode())


def parse(path: str, text: bytes) -> Source | None:
    """None if the file is of no known language, too large or too deeply nested."""
    grammar = grammar_of(path)
    language = language_of(path)
    if grammar is None or language is None or len(text) > LARGEST_FILE:
        return None
    return _source(text, grammar, language)


@lru_cache(16)
def _source(text: bytes, grammar: str, language: str) -> Source | None:
    source = Source(text, grammar, language)
    level = [source.root]
    for room in range(DEEPEST_TREE, 0, -1):
        # Only a node with more descendants than there are levels left can be too deep.
        level = [inner for node in level if node.descendant_count > room for inner in node.named_children]
        if not level:
            return source
    return None


@cache
def _parser(grammar: str) -> Parser:
    if grammar in ("typescript", "tsx"):
        load = getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")
    else:
        load = import_module(f"tree_sitter_{grammar}").language
    return Parser(Language(load()))


def walk(top: Node, stop_at: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Each named node in reading order. Below the top, one that `stop_at` accepts is given, but not entered."""
    yield top
    waiting = top.named_children[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        if node.named_child_count and not (stop_at and stop_at(node)):
            waiting += node.named_children[::-1]


def parts(node: Node | None) -> list[Node]:
    """The named children, without comments."""
    if node is None:
        return []
    return [part for part in node.named_children if part.type not in kinds.COMMENTS]


def child(node: Node | None, types: Container[str]) -> Node | None:
    return next((part for part in parts(node) if part.type in types), None)


def ancestors(node: Node) -> Iterator[Node]:
    """From the parent outwards."""
    for _ in range(DEEPEST):
        parent = node.parent
        if parent is None:
            return
        yield parent
        node = parent
