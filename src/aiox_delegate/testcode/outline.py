"""What a language's reader reports, and how a test comes by the marks of what surrounds it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Protocol

from msgspec import Struct

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.constructs import condition_of, consequence_of, contains, is_function
from aiox_delegate.testcode.marks import SKIPPED, UNMARKED, Marks, Reach, skipped_if, skipped_unless
from aiox_delegate.testcode.syntax_tree import DEEPEST, Node, Source, ancestors, parts


class Kind(Enum):
    TEST = 1
    GROUP = 2
    HELPER = 3  # A skip inside it concerns only its callers. Hooks are not reported, so theirs concern the group.


class Block(Struct, frozen=True, kw_only=True):
    kind: Kind
    name: str
    node: Node
    body: Node | None
    marks: Marks = UNMARKED
    heading: tuple[Node, ...] = ()  # Attributes that the grammar puts before the node, not in it.
    rows: tuple[Node, ...] = ()  # The cases that its annotations list.

    @property
    def start(self) -> int:
        return (self.heading[0] if self.heading else self.node).start_byte

    @property
    def end(self) -> int:
        return self.node.end_byte


class Test(Struct, frozen=True):
    block: Block
    scope: str  # The names of the groups around it, each followed by " > ".
    own: Marks
    inherited: Marks


class Language(Protocol):
    """A module of `languages/`."""

    ASSERTION: str  # Found in the dotted name of a call that asserts, such as `expect.toBe`.

    def blocks(self, source: Source) -> Iterable[Block]: ...

    def skips(self, source: Source) -> Iterable[tuple[Node, str]]:
        """Each statement that skips the block around it, with its mark."""

    def reach(self, path: str) -> Reach: ...


class Outline:
    def __init__(self, source: Source, language: Language) -> None:
        self.source = source
        self.language = language
        self.blocks = sorted(language.blocks(source), key=lambda block: (block.start, -block.end))
        self.helper_marks: set[str] = set()
        self._skips: defaultdict[Node | None, set[str]] = defaultdict(set)
        self._find_owners(language.skips(source))
        self.tests = list(self._tests())

    def _find_owners(self, skips: Iterable[tuple[Node, str]]) -> None:
        blocks = {block.node: block for block in self.blocks}
        for statement, mark in skips:
            owner = next((node for node in ancestors(statement) if node in blocks), None)
            if owner is not None and blocks[owner].kind == Kind.HELPER:
                self.helper_marks.add(mark)
            else:
                self._skips[owner].add(mark)

    def _tests(self) -> Iterator[Test]:
        around = [(len(self.source.text) + 1, "", frozenset(self._skips[None]))]
        for block in self.blocks:
            while around[-1][0] <= block.start:
                around.pop()
            if block.kind == Kind.HELPER or len(around) > DEEPEST:
                continue
            _, scope, inherited = around[-1]
            own = block.marks | self._skips[block.node]
            if guard := guard_of(self.source, block.node):
                own |= {skipped_unless(guard)}
            if block.kind == Kind.TEST:
                yield Test(block, scope, own, inherited)
            around.append((block.end, f"{scope}{block.name} > ", inherited | own))


def guard_of(source: Source, node: Node) -> str:
    """The condition under which the node is reached, once its function or class is. Empty if it always is."""
    found = []
    for outer in ancestors(node):
        if is_function(outer) or outer.type in kinds.CLASSES:
            break
        if outer.type in kinds.BRANCHES and not contains(condition_of(outer), node):
            is_taken = contains(consequence_of(outer), node) != outer.type.startswith("unless")
            found.append(("" if is_taken else "not ") + source.label(condition_of(outer)))
        elif outer.type in kinds.CASES or outer.type in kinds.HANDLERS:
            found.append(source.label(outer).partition(":")[0][:80])
        elif source.field(outer, "operator") in ("&&", "||", "and", "or") and not contains(parts(outer)[0], node):
            is_taken = source.field(outer, "operator") in ("&&", "and")
            found.append(("" if is_taken else "not ") + source.field(outer, "left"))
    return " and ".join(reversed(found))


def skip_at(source: Source, statement: Node) -> tuple[Node, str]:
    """A statement that skips whenever it is reached, with its mark."""
    guard = guard_of(source, statement)
    return statement, skipped_if(guard) if guard else SKIPPED
