"""The summary of a test that is kept once its file has been read."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import pairwise
from zlib import crc32

from msgspec import Struct

from aiox_delegate.formats.suites.outline import UNMARKED, Marks, Outline, Reach, Test
from aiox_delegate.formats.suites.source import Source, Span

_MOST_WORDS = 2000
_FILLER = frozenset(
    b"assert assertEqual assertEquals assert_eq expect toBe toEqual self def const let var async await function func t "
    b"testing T if err nil new final".split()
)
_CONSTANTS = {b"true", b"false", b"True", b"False", b"None", b"null", b"nil", b"undefined", b"not", b"is", b"t", b"and"}
_ITERATED = re.compile(
    rb"(?:\bfor\b[^\n;{]{0,200}?\b(?:in|of|range)|\.(?:each|for)\(|\bparams\s*+=|\.expand\(|\bparametrize\(\s*+"
    rb'(?:"\x01*"|[(\[][^])]{0,500}[])])\s*+,|Source\(\s*+(?:\w+ ?=)?|\b(?:Stream\.of|Arrays\.asList)(?=\(\s*+(?:Arguments|arguments|new Object)))'
    rb'\s*+&?(?:vec!)?(?:(\[\w*\]|map\[\w+\])|([(\[{])|(\w++))|\b(\w++)\.forEach\(|(#\[(?:case|test_case)\b)|\.each("\x01+")'
)
_ASSIGNED = re.compile(
    rb"\b(\w++)[ \t]*+(?::(?!=)[^=\n]{1,200}+)?:?=\s*+&?(?:vec!)?(?:(\[[\w.]*\](?=[\w*\[])|map\[\w+\])|([(\[{]))"
)
_PARAMETRISED = re.compile(rb"(?i)param|\.each\b|subTest|\bfor\b|forEach|rstest|test_case|dataProvider")
_SKIPPED_ROW = re.compile(rb"\bmarks\s*+=[^=]{0,200}?(?:skip|xfail)|\bskip:\s*+true")
_ESCAPE = re.compile(
    rb"\b(?:(?:return(?:[ \t]++(?:None|True|true|undefined|Ok\(\(\)\)|done\(\)|t\.end\(\)))?|exit 0)[ \t\r]*+(?:[;}\n]|\Z)"
    rb"|if[ (]++(?:[Ff]alse|0)\b|suppress\((?:AssertionError|Exception))"
)
_SWALLOWED = re.compile(
    rb"\bexcept(?: (?:Assertion|Base)?(?:Error|Exception)(?: as \w+)?)?:\s*+(?:pass|\.\.\.|print)|\bcatch\s*+(?:\([^()]*+\))?\s*+\{\s*+\}"
    rb"|\|\| *true[ \t\r]*+(?:\n|\Z)"
)


class Checks(Struct, frozen=True, gc=False):
    """What is rare enough to be kept apart from a `Case`."""

    rows: bytes = b""
    skipped_rows: int = 0
    trivial: int = 0
    escapes: int = 0
    parametrised: bool = False


_ORDINARY = Checks()


class Case(Struct, frozen=True, gc=False):
    """Words, assertions and rows are packed checksums: see `unpack`."""

    path: str
    scope: str
    name: str
    marks: Marks
    words: bytes
    assertions: bytes
    checks: Checks

    @property
    def title(self) -> str:
        return self.scope + self.name or self.path.rpartition("/")[2]


def unpack(packed: bytes) -> memoryview:
    return memoryview(packed).cast("I")


def _pack(checksums: Iterable[int]) -> bytes:
    return array("I", checksums).tobytes()


def sketch(words: list[bytes]) -> bytes:
    """Each word as an even number, and each pair of neighbours as an odd one."""
    telling = [word for word in words[:_MOST_WORDS] if word not in _FILLER]
    return _pack({crc32(word) & ~1 for word in telling} | {crc32(a + b" " + b) | 1 for a, b in pairwise(telling)})


class Summariser:
    def __init__(self, path: str, outline: Outline) -> None:
        self.path = path
        self.outline = outline
        self.source = outline.source
        self.reach: Reach = outline.language.reach(path)
        self._assertion = re.compile(outline.language.assertion)
        self._iterated = {bytes(match[3] or match[4] or b"") for match in _ITERATED.finditer(self.source.code)} - {b""}

    def fingerprint(self, test: Test) -> int:
        """Equal for a test that has not changed."""
        return hash((test.scope, test.own, test.inherited, self.source.text[test.block.start : test.block.end]))

    def case(self, test: Test) -> Case:
        block = test.block
        assertions, trivial, last = self._assertions(block.start, block.end)
        rows = list(self._rows(block.start, block.end))
        code = self.source.code
        escapes = len(_ESCAPE.findall(code, block.body, last)) + len(_SWALLOWED.findall(code, block.body, block.end))
        running = [row for row in rows if not _SKIPPED_ROW.search(code, *row)]
        parametrised = bool(rows or _PARAMETRISED.search(code, block.start, block.end))
        checks = Checks(self._checksums(running), len(rows) - len(running), trivial, escapes, parametrised)
        words = self.source.words(block.body, min(block.end, block.body + 50 * _MOST_WORDS))
        marks = test.own | test.inherited or UNMARKED
        checks = _ORDINARY if checks == _ORDINARY else checks
        return Case(self.path, test.scope, block.name, marks, sketch(words), _pack(assertions), checks)

    def surroundings(self) -> Case:
        """The helpers and tables between the tests."""
        assertions, trivial, rows, at = array("I"), 0, [], 0
        ends = ((test.block.start, test.block.end) for test in self.outline.tests())
        for start, end in (span for spans in (ends, [(len(self.source.code),) * 2]) for span in spans):
            if start > at + 3:
                found, always_true, _ = self._assertions(at, start)
                assertions += found
                trivial += always_true
                rows += self._rows(at, start)
            at = max(at, end)
        running = [row for row in rows if not _SKIPPED_ROW.search(self.source.code, *row)]
        checks = Checks(self._checksums(running), len(rows) - len(running), trivial)
        marks = frozenset(self.outline.helper_marks)
        return Case(self.path, "", "", marks, b"", assertions.tobytes(), checks)

    def table_words(self, start: int, end: int) -> set[int]:
        return {crc32(word) & ~1 for row in self._rows(start, end) for word in self.source.words(*row)}

    def _assertions(self, start: int, end: int) -> tuple["array[int]", int, int]:
        """Their checksums, how many cannot fail, and where the last one starts."""
        checksums, trivial, last = array("I"), 0, start
        for match in self._assertion.finditer(self.source.code, start, end):
            last, stop = match.start(), min(end, self.source.statement_end(match.end()), match.end() + 2000)
            checksums.append(crc32(b" ".join(self.source.words(last, stop))))
            trivial += _cannot_fail(self.source, match[0], match.end(), stop)
        return checksums, trivial, last

    def _checksums(self, spans: list[Span]) -> bytes:
        return _pack(crc32(b" ".join(self.source.words(*span))) for span in spans)

    def _rows(self, start: int, end: int) -> Iterator[Span]:
        source, code = self.source, self.source.code
        openers = set()
        for match in _ITERATED.finditer(code, start, end):
            if match[5]:
                yield match.start(), source.after(match.start() + 1)
            elif match[6]:
                lines = re.compile(rb"\n[^\n]*\$\{[^\n]*").finditer(source.text, *match.span(6))
                yield from (line.span() for line in lines)
            elif match[1] or match[2]:
                openers.add(_table_opener(source, match.start(1)) if match[1] else match.start(2))
        for match in _ASSIGNED.finditer(code, start, end) if self._iterated else ():
            if match[1] in self._iterated:
                openers.add(_table_opener(source, match.start(2)) if match[2] else match.start(3))
        for opener in sorted(openers):
            if opener >= start:
                yield from source.items(opener)
                start = source.after(opener)


def _table_opener(source: Source, at: int) -> int:
    """Past Go's `[]struct{...}` or `map[string]T`; elsewhere, the bracket at `at` is itself the table."""
    typed = re.compile(rb"(?:map|\[[\w.]*\])[\w.*\[\]]*+(?<=[\w\]])(?<!^\]) ?\{").match(source.code, at)
    if not typed or re.fullmatch(rb"\[\w*\] ?\{", typed[0]):
        return at if source.code[at] == ord("[") else -1
    brace = typed.end() - 1
    if not re.search(rb"(?:struct|interface) ?\{$", typed[0]):
        return brace
    return source.after(brace) if source.code.startswith(b"{", source.after(brace)) else -1


def _cannot_fail(source: Source, head: bytes, start: int, end: int) -> bool:
    """It looks at nothing but constants, compares a thing with itself, or ends in `or True`."""
    if re.search(
        rb"(?i)fail|fatal|error|panic|unreachable|check|verify|should|exit|grep|diff|cmp|test|\[|_|called|[a-z]{3}[A-Z]{99}",
        head.replace(b"assert_", b""),
    ):
        return False
    operands = re.sub(rb"^\.\w+|(?<=\))\s*(?:\.\w+)+", b",", bytes(source.code[start:end]))
    names = set(re.findall(rb"\b[A-Za-z_]\w*", operands))
    if names <= _CONSTANTS:
        fails = re.match(rb"[\s(]*(?:[Ff]alse|0)\s*[,)]?", operands) and head in (b"assert", b"assert!", b"assertTrue")
        return not fails and bool(names or re.search(rb"\d", operands))
    text = b"".join(source.plain(start, end).split())
    sides = re.split(
        rb"===?|\)\.(?:to|isEqual)[\w.]*\(|,", text.removeprefix(b"(").removesuffix(b")") if text[:1] == b"(" else text
    )
    return (len(sides) == 2 and sides[0] == sides[1]) or bool(
        re.search(rb"(?:\bor|\|\|)\s*+(?:[Tt]rue|1)\b(?!\s*[=<>])", operands)
    )
