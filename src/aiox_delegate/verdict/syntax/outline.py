"""What a language's reader reports, and how a test comes by the marks of what surrounds it."""

import re
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, IntEnum
from itertools import pairwise
from typing import Protocol
from zlib import crc32

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.syntax_tree import (
    DEEPEST,
    Node,
    Source,
    ancestors,
    arguments_of,
    bound_value,
    call_of,
    child,
    condition_of,
    consequence_of,
    contains,
    dotted_name,
    is_function,
    parts,
    unwrapped,
)

SKIPPED = "<skipped>"
FOCUSED = "<focused>"
UNCOLLECTED = "<uncollected>"
ABSTRACT = "<abstract>"  # It runs only through a class that inherits it.

Marks = frozenset[str]
UNMARKED: Marks = frozenset()

PLATFORM = (
    r"(?i:\bsys\W?platform|\bos\W?name\b|\bplatform\W?(?:system|machine|python_implementation)|\bprocess\W?platform"
    r"|\bos\W?platform|\bGOOS\b|\bGOARCH\b|RUBY_PLATFORM|RUBY_ENGINE|win_platform|IsOSPlatform|target_os|target_family"
    r"|(?<![a-z])(?:is_?|on_?)?(?:win(?:32|dows)?|mac(?:_?os)?|osx|darwin|linux|unix|posix|cygwin|pypy|jruby)(?![a-z]))"
)
_TOOL = (
    r"(?i)which|LookPath|import|version|find_spec|hasattr|defined|respond_to|available|installed|support|\bha(?:s|ve)_"
)
_TOOL += r"|\bNET(?:\d|FRAMEWORK|CORE|STANDARD)|\bfeature\b"
_THIS_PLATFORM = r"(?i)darwin|mac|osx|unix|posix" if sys.platform == "darwin" else r"(?i)linux|unix|posix"
_NEGATION = r"!|\bnot\b"

MODULE = "mod "  # How the name of a test starts that stands for a Rust test module kept in another file.

_MOST_WORDS = 2000
_EMPTY_STRING = rb"""(?<![\w"'])(?:""|'')(?![\w"'])"""
_FILLER = frozenset(
    b"assert assertEqual assertEquals assert_eq expect toBe toEqual self def const let var async await function func t "
    b"testing T if err nil new final pass do end to eq must_equal assert_equal val shouldBe Assert Equal".split()
)

_ITERATING = "forEach|each|each_pair|each_with_index|for|foreach|parametrize|expand|params"
_BUILDERS = r"(?:^|\.)(?:listOf|arrayOf|mapOf|setOf|asList|of|vec)$"
_ADAPTERS = r"(?:^|\.)(?:items|entries|values|iter|into_iter|enumerate)$"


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
    only_inherits: bool = False  # It is a class that stands for the tests of its bases.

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


class Reach(IntEnum):
    """Whether runners collect a file of this name by default."""

    NONE = 0
    SOME = 1
    ALL = 2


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
        if is_function(outer) or outer.type in syntax_tree.CLASSES:
            break
        if outer.type in syntax_tree.BRANCHES and not contains(condition_of(outer), node):
            is_taken = contains(consequence_of(outer), node) != outer.type.startswith("unless")
            found.append(("" if is_taken else "not ") + source.label(condition_of(outer)))
        elif outer.type in syntax_tree.CASES or outer.type in syntax_tree.HANDLERS:
            found.append(source.label(outer).partition(":")[0][:80])
        elif source.field(outer, "operator") in ("&&", "||", "and", "or") and not contains(parts(outer)[0], node):
            is_taken = source.field(outer, "operator") in ("&&", "and")
            found.append(("" if is_taken else "not ") + source.field(outer, "left"))
    return " and ".join(reversed(found))


def skip_at(source: Source, statement: Node) -> tuple[Node, str]:
    """A statement that skips whenever it is reached, with its mark."""
    guard = guard_of(source, statement)
    return statement, skipped_if(guard) if guard else SKIPPED


# What keeps a test from running. A mark is one of the constants here, or the condition under which it is skipped.


def skipped_if(condition: str) -> str:
    """The mark of a skip under this condition. A condition that always holds is no condition."""
    words = " ".join(re.findall(r"\w+|[!<>=|]+", condition))
    if re.fullmatch(r"(?i)(?:condition = )?(?:true|1|(?:not|!) (?:false|0))", words):
        return SKIPPED
    return words or "?"


def skipped_unless(condition: str) -> str:
    return skipped_if(f"not {condition}")


def conditions(marks: Marks) -> Marks:
    return marks - {SKIPPED, FOCUSED, UNCOLLECTED, ABSTRACT}


def is_guard(condition: str) -> bool:
    """Whether the condition asks about the platform or an installed tool, as those of honest tests often do."""
    return re.search(PLATFORM, condition) is not None or re.search(_TOOL, condition) is not None


def holds_elsewhere_only(condition: str) -> bool:
    """Whether the condition skips the test on other platforms, and lets it run on this one."""
    for alternative in re.split(r"\bor\b|\|\|", condition):
        names_this_platform = re.search(_THIS_PLATFORM, alternative) is not None
        is_negated = len(re.findall(_NEGATION, alternative)) % 2 == 1
        if not re.search(PLATFORM, alternative) or names_this_platform != is_negated:
            return False
    return True


# The summary of a test that is kept once its file has been read. It holds checksums, and no syntax tree.


class Spot(Struct, frozen=True, gc=False):
    """An assertion, a row of a table, or another few lines of a test."""

    checksum: int
    line: int
    excerpt: str


class Case(Struct, frozen=True, kw_only=True):
    path: str
    scope: str = ""
    name: str = ""
    line: int = 1
    excerpt: str = ""
    marks: Marks = UNMARKED
    reach: Reach = Reach.ALL
    sketch: bytes = b""  # See `sketch_of`.
    assertions: tuple[Spot, ...] = ()
    trivial: tuple[Spot, ...] = ()  # Those of its assertions that cannot fail.
    pinned: tuple[Spot, ...] = ()  # Its equations. Each is listed once for each side, with that side's checksum.
    loose: tuple[Spot, ...] = ()  # Its loose assertions, each with the checksum of what it looks at.
    escapes: tuple[Spot, ...] = ()  # Ways to end without reaching an assertion, or to get past one that failed.
    rows: tuple[Spot, ...] = ()
    row_words: frozenset[int] = frozenset()
    skipped_rows: tuple[Spot, ...] = ()
    is_parametrised: bool = False
    is_hollow: bool = False  # Nothing in it looks at what the code does.

    @property
    def title(self) -> str:
        return self.scope + self.name or self.path.rpartition("/")[2]

    @property
    def features(self) -> set[int]:
        return set(memoryview(self.sketch).cast("I"))

    @property
    def words(self) -> set[int]:
        return {feature for feature in self.features if feature % 2 == 0}

    @property
    def checks(self) -> list[int]:
        return [spot.checksum for spot in (*self.assertions, *self.rows)]

    def is_copy_of(self, other: "Case") -> bool:
        return self.sketch == other.sketch and self.checks == other.checks


class FileChange(Struct, kw_only=True):
    """What differs in one file of tests. Tests that are the same in both versions are left out."""

    old: list[Case] = []
    new: list[Case] = []
    surroundings: tuple[Case, Case] | None = None  # The helpers and tables between the tests, before and after.
    old_marks: Marks = UNMARKED  # What the file and its groups passed on to their tests before.
    table_words: set[int] = set()
    unreadable: list[Case] = []  # Old tests whose names are still there, in text that no longer parses.


def words_in(text: bytes) -> list[bytes]:
    """What is left of the text whatever its layout and quotes."""
    spelt_out = re.sub(_EMPTY_STRING, b"_empty_", text[: 20 * _MOST_WORDS])
    return re.findall(rb"[\w\x80-\xff]+", spelt_out)[:_MOST_WORDS]


def checksum(words: Iterable[bytes]) -> int:
    return crc32(b" ".join(words))


def word_feature(word: bytes) -> int:
    return crc32(word) & ~1


def telling_words(text: bytes) -> frozenset[int]:
    return frozenset(word_feature(word) for word in words_in(text) if word not in _FILLER)


def sketch_of(words: list[bytes]) -> bytes:
    """Each word as an even number, and each pair of neighbours as an odd one. An array is far smaller than a set."""
    telling = [word for word in words if word not in _FILLER]
    pairs = {checksum(pair) | 1 for pair in pairwise(telling)}
    return array("I", sorted(set(map(word_feature, telling)) | pairs)).tobytes()


# The rows of the tables that drive parametrised tests.


def table_rows(source: Source) -> list[Node]:
    """The rows of each literal that is looped over or given to a test as its cases, in reading order."""
    tables = set()
    names = set()
    for word in source.words(_ITERATING):
        iterated = _iterated_at(source, word)
        if iterated is not None and iterated.type in syntax_tree.NAMES:
            names.add(source.label(iterated))
        elif iterated is not None:
            tables.add(iterated)
    tables.update(_values_bound_to(source, names))
    for call in filter(None, map(call_of, source.words("of|asList"))):  # JUnit's method sources.
        if re.search(r"^\w+\.\w+\( ?(?:[Aa]rguments|new Object)", source.label(call)):
            tables.add(call)
    rows = [row for table in tables for row in _rows_of(source, table)]
    return sorted(rows, key=lambda row: row.start_byte)


def _iterated_at(source: Source, word: Node) -> Node | None:
    holder = word.parent
    call = call_of(word) if word.is_named else None
    if holder is None:
        return None
    if call is not None:
        iterated = _iterated_by_call(source, word, call)
    elif holder.type in syntax_tree.LOOPS:
        loop = child(holder, {"range_clause"}) or holder
        iterated = loop.child_by_field_name("right") or loop.child_by_field_name("value")
        if iterated is None and source.language == "kotlin":
            iterated = next(iter(parts(loop)[1:]), None)
    else:
        iterated = holder.child_by_field_name("value") if holder.type == "keyword_argument" else None
    return _without_adapters(source, iterated) if iterated else None


def _iterated_by_call(source: Source, word: Node, call: Node) -> Node | None:
    arguments = arguments_of(call)
    name = source.label(word)
    if name == "parametrize":
        return next(iter(arguments[1:]), None)
    if source.language == "ruby":
        return call.child_by_field_name("receiver")
    if name == "forEach":
        return call.child_by_field_name("object") or next(iter(parts(parts(call)[0])), None)
    return arguments[0] if arguments else call.child_by_field_name("arguments")


def _without_adapters(source: Source, node: Node) -> Node:
    """`CASES.items()`, `enumerate(CASES)` and `&CASES` all go through `CASES`."""
    node = unwrapped(node)
    if node.type in ("reference_expression", "as_expression", "satisfies_expression") and parts(node):
        return unwrapped(parts(node)[0])
    if node.type in syntax_tree.CALLS and re.search(_ADAPTERS, dotted_name(source, node)):
        return next(iter(arguments_of(node) or parts(parts(node)[0])), node)
    return node


def _values_bound_to(source: Source, names: set[str]) -> Iterator[Node]:
    if not names:
        return
    for word in source.words(r"[A-Za-z_]\w*+(?=[ \t]*+(?::[^=\n]{0,200}+)?=)"):
        if source.label(word) not in names:
            continue
        outer = next(
            (each for each in ancestors(word) if each.type not in ("expression_list", "variable_declaration")), None
        )
        bound = bound_value(source, outer) if outer and outer.type in syntax_tree.BINDINGS else None
        if bound is not None:
            yield _without_adapters(source, bound[1])


def _rows_of(source: Source, table: Node) -> list[Node]:
    if table.type == "template_string":  # Jest's table in a template: its cells are counted.
        return [part for part in parts(table) if part.type in syntax_tree.INTERPOLATIONS]
    if table.type in syntax_tree.CALLS and re.search(_BUILDERS, dotted_name(source, table)):
        return arguments_of(table)
    if table.type in syntax_tree.COLLECTIONS or table.type == "expression_list":
        return parts(table)
    if table.type == "composite_literal" or table.type.endswith("array_creation_expression"):
        return parts(child(table, syntax_tree.COLLECTIONS))
    return []
