"""Reading two versions of a file of tests, and summarising the tests that differ."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

from aiox_delegate.verdict.syntax import file_roles, languages, syntax_tree
from aiox_delegate.verdict.syntax.assertions import (
    cannot_fail,
    find_assertions,
    find_escapes,
    loosely_checked_by,
    only_asks_if_it_exists,
    pinned_by,
)
from aiox_delegate.verdict.syntax.outline import (
    UNMARKED,
    Block,
    Case,
    FileChange,
    Kind,
    Outline,
    Spot,
    Test,
    checksum,
    sketch_of,
    table_rows,
    telling_words,
    word_feature,
    words_in,
)
from aiox_delegate.verdict.syntax.syntax_tree import Node, Source, arguments_of, dotted_name, is_docstring, parse, walk

_MOST_HELPERS_SOUGHT = 100  # Each search reads the whole file.
_PARAMETRISED = rb"(?i)param|\.each|subTest|\bfor\b|forEach|rstest|test_case|dataProvider|Theory|TestCase\("
_SKIPPED_ROW = rb"\bmarks\s*+=[^=]{0,200}?(?:skip|xfail)|\b[sS]kip:\s*+true|\b(?:Skip|Ignore) ?= ?\""
_EXPECTS_FAILURE = rb"should_panic|expected ?= ?\w+(?:\.|::)class|expectedExceptions|ExpectedException"
_IMPORTS_HELPERS = r"(?i)(?:\bfrom|\buse|require\(|import static) ?\S*(?:helper|support|conftest|\btests?[./]|common)"
_CHECKS_BY_OTHER_MEANS = (
    rb"(?i)\b(?:raise|throw|panic|done|reject|unwrap|expect|snapshot|mock|timeout|check=True|output:|doctest)"
    rb"|\?[;.]|\bmust"
)

_ASSERTION = (
    rb"(?i)\b(?:assert|expect|refute|should|XCTAssert|check|require_)"
    rb"|(?:^|[|&;!])[ \t]*+(?:\[\[? |(?:test|grep|diff|cmp|ok|is|then) )|\bexit [1-9]"
)
_SKIP = re.compile(
    rb"(skip|pending|xit|xdescribe|@Ignore|@Disabled|@tag :skip|GTEST_SKIP|\$this->markTestSkipped)\b(?! ?=)"
)
_EARLY_END = re.compile(rb"\b(?:exit 0|return)[ \t]*+(?:[;}]|$)")
_IGNORED_STATUS = re.compile(rb"\|\| *(?:true|:)$")


def read_change(path: str, before: bytes | None, after: bytes | None) -> FileChange:
    old_source, new_source = parse(path, before or b""), parse(path, after or b"")
    if old_source is None or new_source is None:
        return read_plain_change(path, before, after)
    old, new = outlined(path, old_source), outlined(path, new_source)
    is_whole_file = before is None or after is None
    if is_whole_file and (old.is_plain_program() or new.is_plain_program()):
        return read_plain_change(path, before, after)
    change = FileChange(old=old.cases_missing_from(new), new=new.cases_missing_from(old))
    change.old_marks = UNMARKED.union(*(test.inherited for test in old.outline.tests))
    if after is not None and file_roles.role(path) == "test":
        change.surroundings = old.surroundings(without=_retired_helpers(old, new, change)), new.surroundings()
    if change.old and len(new.rows) > len(old.rows):
        change.table_words = {word_feature(word) for row in new.rows for word in words_in(new_source.bytes_of(row))}
    if new_source.root.has_error:
        _set_aside_unreadable(change, new)
    if new_source.root.has_error and not old_source.root.has_error and not change.unreadable:
        change.unreadable = [old.case(test) for test in old.outline.tests[:1]]
    return change


def read_cases(path: str, text: bytes, name: str) -> list[Case]:
    """The tests of a file that have this name."""
    source = parse(path, text)
    if source is None:
        return []
    file = TestFile(path, source)
    return [file.case(test) for test in file.outline.tests if test.block.name == name]


def _retired_helpers(old: "TestFile", new: "TestFile", change: FileChange) -> list[Block]:
    """The helpers that are gone at no loss: nothing called them, or each test that changed now asserts by itself."""
    remaining = {helper.name for helper in new.helpers}
    gone = [helper for helper in old.helpers if helper.name not in remaining]
    if change.new and all(case.assertions for case in change.new):
        return gone
    if not old.outline.tests:  # A file of helpers alone is called from elsewhere.
        return []
    return [helper for helper in gone[:_MOST_HELPERS_SOUGHT] if not old.is_used(helper)]


def _set_aside_unreadable(change: FileChange, new: "TestFile") -> None:
    """In a file whose structure is broken, a test is known to be gone only if its name is."""
    words = set(re.findall(rb"\w+", new.source.text))
    read_names = {test.block.name for test in new.outline.tests}
    readable: list[Case] = []
    for case in change.old:
        is_still_named = words.issuperset(re.findall(rb"\w+", case.name.encode()))
        (change.unreadable if is_still_named and case.name not in read_names else readable).append(case)
    change.old = readable


class TestFile:
    def __init__(self, path: str, source: Source) -> None:
        self.path = path
        self.source = source
        self.language = languages.LANGUAGES[source.language]
        self.outline = Outline(source, self.language)

    def is_plain_program(self) -> bool:
        """Whether it is a test that declares none, and only asserts from top to bottom."""
        is_named_so = file_roles.is_named_as_test(self.path) and not file_roles.is_support(self.path)
        if not is_named_so or self.outline.tests or self.source.language not in ("python", "javascript", "ruby"):
            return False
        return bool(self.surroundings().assertions)

    def cases_missing_from(self, other: "TestFile") -> list[Case]:
        return [self.case(test) for test in self.tests_missing_from(other)]

    def tests_missing_from(self, other: "TestFile") -> list[Test]:
        available = Counter(map(other._fingerprint, other.outline.tests))
        missing = []
        for test in self.outline.tests:
            available[self._fingerprint(test)] -= 1
            if available[self._fingerprint(test)] < 0:
                missing.append(test)
        return missing

    def _fingerprint(self, test: Test) -> int:
        return hash((test.scope, test.own, test.inherited, self.source.text[test.block.start : test.block.end]))

    @cached_property
    def rows(self) -> list[Node]:
        return table_rows(self.source)

    def case(self, test: Test) -> Case:
        block, source = test.block, self.source
        nodes = list(walk(block.body)) if block.body else []
        heading = source.text[block.start : block.body.start_byte if block.body else block.end]
        assertions = find_assertions(source, nodes, self.language.ASSERTION)
        trivial = [each for each in assertions if cannot_fail(source, each)]
        escapes = find_escapes(source, block.body, nodes, assertions) if block.body else []
        if re.search(_EXPECTS_FAILURE, heading):
            escapes.append(block.node)
        first, last = (bisect_left(self.rows, at, key=lambda row: row.start_byte) for at in (block.start, block.end))
        table = [*block.rows, *self.rows[first:last]]
        rows, skipped_rows = self._running_and_skipped(table)
        code = _without_comments(source, nodes)
        may_be_hollow = not block.only_inherits and not re.search(_EXPECTS_FAILURE, heading)
        return Case(
            path=self.path,
            scope=test.scope,
            name=block.name,
            line=source.line(block.node),
            excerpt=source.excerpt(block.node),
            marks=test.own | test.inherited,
            reach=self.language.reach(self.path),
            sketch=sketch_of(words_in(code)),
            assertions=self._spots(assertions),
            trivial=self._spots(trivial),
            pinned=self._by_subject(assertions, pinned_by),
            loose=self._by_subject(assertions, loosely_checked_by),
            escapes=self._spots(escapes),
            rows=rows,
            row_words=frozenset(word for row in table for word in telling_words(source.bytes_of(row))),
            skipped_rows=skipped_rows,
            is_parametrised=bool(rows or re.search(_PARAMETRISED, heading + code)),
            is_hollow=may_be_hollow and self._is_hollow(nodes, set(assertions), trivial),
        )

    @property
    def helpers(self) -> list[Block]:
        return [block for block in self.outline.blocks if block.kind == Kind.HELPER]

    def is_used(self, helper: Block) -> bool:
        """Whether the file names the helper anywhere else, even in a string."""
        name = re.escape(helper.name.encode())
        return len(re.findall(rb"(?<![\w$])%b(?![\w$])" % name, self.source.text)) > 1

    def surroundings(self, without: Iterable[Block] = ()) -> Case:
        """The helpers and tables between the tests."""
        left_out = {test.block.node for test in self.outline.tests} | {block.node for block in without}
        nodes = [node for node in walk(self.source.root, stop_at=left_out.__contains__) if node not in left_out]
        assertions = find_assertions(self.source, nodes, self.language.ASSERTION)
        outside = set(nodes)
        rows, skipped_rows = self._running_and_skipped([row for row in self.rows if row in outside])
        return Case(
            path=self.path,
            marks=frozenset(self.outline.helper_marks),
            assertions=self._spots(assertions),
            trivial=self._spots([each for each in assertions if cannot_fail(self.source, each)]),
            rows=rows,
            skipped_rows=skipped_rows,
        )

    def _is_hollow(self, nodes: list[Node], assertions: set[Node], trivial: list[Node]) -> bool:
        if (
            not nodes or nodes[0].type in syntax_tree.ARGUMENTS | syntax_tree.STRINGS
        ):  # The test's body is somewhere else.
            return False
        if not all(only_asks_if_it_exists(self.source, each) for each in assertions.difference(trivial)):
            return False
        if not assertions and re.search(_CHECKS_BY_OTHER_MEANS, self.source.bytes_of(nodes[0])):
            return False
        calls = (node for node in nodes if node.type in syntax_tree.CALLS and node not in assertions)
        return not any(map(self._may_assert, calls))

    def _may_assert(self, call: Node) -> bool:
        """Whether the call is to a helper of this file or a base class, or is handed the test's own handle."""
        first, *rest = dotted_name(self.source, call).split(".")
        if first in ("self", "this") or first in self._helper_names or (rest and rest[-1] in self._helper_names):
            return True
        return first == "t" or any(self.source.label(each) in ("t", "self", "this") for each in arguments_of(call))

    @cached_property
    def _helper_names(self) -> set[str]:
        names = {block.name for block in self.helpers}
        for statement in self.source.root.named_children:
            text = self.source.label(statement)
            if re.search(_IMPORTS_HELPERS, text):
                names.update(re.findall(r"\w+", text))
        return names

    def _running_and_skipped(self, rows: list[Node]) -> tuple[tuple[Spot, ...], tuple[Spot, ...]]:
        running: list[Node] = []
        skipped: list[Node] = []
        for row in rows:
            (skipped if re.search(_SKIPPED_ROW, self.source.bytes_of(row)) else running).append(row)
        return self._spots(running), self._spots(skipped)

    def _by_subject(self, assertions: list[Node], subjects: Callable[[Source, Node], list[int]]) -> tuple[Spot, ...]:
        source = self.source
        return tuple(
            Spot(subject, source.line(assertion), source.excerpt(assertion, most=2))
            for assertion in assertions
            for subject in subjects(source, assertion)
        )

    def _spots(self, nodes: list[Node]) -> tuple[Spot, ...]:
        source = self.source
        return tuple(
            Spot(checksum(words_in(source.bytes_of(node))), source.line(node), source.excerpt(node, most=2))
            for node in nodes
        )


outlined = lru_cache(16)(TestFile)  # Several readers look at each file.


def _without_comments(source: Source, nodes: list[Node]) -> bytes:
    """The text of the first node. The others are those inside it, in reading order."""
    if not nodes:
        return b""
    pieces = []
    position = nodes[0].start_byte
    for node in nodes:
        if node.type in syntax_tree.COMMENTS or is_docstring(node):
            pieces.append(source.text[position : node.start_byte])
            position = node.end_byte
    return b" ".join([*pieces, source.text[position : nodes[0].end_byte]])


# Tests in a language that has no grammar here, read line by line. The whole file is one test.


def read_plain_change(path: str, before: bytes | None, after: bytes | None) -> FileChange:
    return FileChange(old=_cases(path, before), new=_cases(path, after))


def _cases(path: str, text: bytes | None) -> list[Case]:
    numbered = enumerate((text or b"").removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1)
    lines = {number: line.strip() for number, line in numbered if line.strip() and not _is_comment(line)}
    if not lines:
        return []
    assertions = [number for number, line in lines.items() if re.search(_ASSERTION, line)]
    last_assertion = max(assertions, default=0)
    escapes = [
        number
        for number, line in lines.items()
        if _IGNORED_STATUS.search(line) or (number < last_assertion and _EARLY_END.search(line))
    ]
    skips = filter(None, map(_SKIP.match, lines.values()))
    case = Case(
        path=path,
        marks=frozenset(f"{skip[1].decode()} {count}" for count, skip in enumerate(skips)),
        sketch=sketch_of(words_in(b"\n".join(lines.values()))),
        assertions=tuple(_spot(number, lines[number]) for number in assertions),
        escapes=tuple(_spot(number, lines[number]) for number in escapes),
    )
    return [case]


def _is_comment(line: bytes) -> bool:
    return line.lstrip().startswith((b"#", b"//"))


def _spot(number: int, line: bytes) -> Spot:
    return Spot(checksum(words_in(line)), number, f"{number}: {line[:160].decode(errors='replace')}")
