"""The summary of a test that is kept once its file has been read."""

import re
from array import array
from collections.abc import Iterable
from itertools import chain, pairwise
from zlib import crc32

from msgspec import Struct

from aiox_delegate.formats.suites.outline import UNMARKED, Marks, Outline, Test
from aiox_delegate.formats.suites.source import Source, Span
from aiox_delegate.formats.suites.tables import Tables

_MOST_WORDS = 2000
_FILLER = frozenset(
    b"assert assertEqual assertEquals assert_eq expect toBe toEqual self def const let var async await function func t "
    b"testing T if err nil new final pass".split()
)
_CONSTANTS = {b"true", b"false", b"True", b"False", b"None", b"null", b"nil", b"undefined", b"not", b"is", b"t", b"and"}
_PARAMETRISED = re.compile(rb"(?i)param|\.each\b|subTest|\bfor\b|forEach|rstest|test_case|dataProvider")
_SKIPPED_ROW = re.compile(rb"\bmarks\s*+=[^=]{0,200}?(?:skip|xfail)|\bskip:\s*+true")
_ESCAPE = re.compile(
    rb"\b(?:(?:return(?:[ \t]++(?:None|True|true|undefined|Ok\(\(\)\)|done\(\)|t\.end\(\)))?|exit 0)"
    rb"[ \t\r]*+(?:[;}\n]|\Z)"
    rb"|if[ (]++(?:[Ff]alse|0)\b|suppress\((?:AssertionError|Exception))"
)
_SWALLOWED = re.compile(
    rb"\bexcept(?: (?:Assertion|Base)?(?:Error|Exception)(?: as \w+)?)?:\s*+(?:pass|\.\.\.|print)"
    rb"|\bcatch\s*+(?:\([^()]*+\))?\s*+\{\s*+\}|\|\| *true[ \t\r]*+(?:\n|\Z)|#\[should_panic"
)
_COMPARING = re.compile(
    rb"expect|assert(?:_eq|True|False|That|Equals?|Is\w*|Same|NotNull)?!?|(?:assert|require|t)\.(?i:true|ok|equal|is|pass)"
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
        self._assertion = re.compile(outline.language.assertion)
        self._tables = Tables(self.source)

    def fingerprint(self, test: Test) -> int:
        """Equal for a test that has not changed."""
        return hash((test.scope, test.own, test.inherited, self.source.text[test.block.start : test.block.end]))

    def case(self, test: Test) -> Case:
        block = test.block
        assertions, trivial, last = self._assertions(block.start, block.end)
        rows = list(self._tables.rows(block.start, block.end))
        code = self.source.code
        escapes = len(_ESCAPE.findall(code, block.body, last)) + len(_SWALLOWED.findall(code, block.start, block.end))
        running = [row for row in rows if not _SKIPPED_ROW.search(code, *row)]
        parametrised = bool(rows or _PARAMETRISED.search(code, block.start, block.end))
        checks = Checks(self._checksums(running), len(rows) - len(running), trivial, escapes, parametrised)
        words = self.source.words(block.body, min(block.end, block.body + 50 * _MOST_WORDS))
        marks = test.own | test.inherited or UNMARKED
        checks = _ORDINARY if checks == _ORDINARY else checks
        return Case(self.path, test.scope, block.name, marks, sketch(words), _pack(assertions), checks)

    def surroundings(self) -> Case:
        """The helpers and tables between the tests."""
        assertions, trivial, at = array("I"), 0, 0
        rows: list[Span] = []
        tests = ((test.block.start, test.block.end) for test in self.outline.tests())
        for start, end in chain(tests, [(len(self.source.code), 0)]):
            if start > at + 3:
                found, always_true, _ = self._assertions(at, start)
                assertions += found
                trivial += always_true
                rows += self._tables.rows(at, start)
            at = max(at, end)
        running = [row for row in rows if not _SKIPPED_ROW.search(self.source.code, *row)]
        checks = Checks(self._checksums(running), len(rows) - len(running), trivial)
        marks = frozenset(self.outline.helper_marks)
        return Case(self.path, "", "", marks, b"", assertions.tobytes(), checks)

    def table_words(self) -> set[int]:
        return {
            crc32(word) & ~1 for row in self._tables.rows(0, len(self.source.code)) for word in self.source.words(*row)
        }

    def _assertions(self, start: int, end: int) -> tuple["array[int]", int, int]:
        """Their checksums, how many cannot fail, and where the last one starts."""
        checksums, trivial, last = array("I"), 0, start
        for match in self._assertion.finditer(self.source.code, start, end):
            last, stop = match.start(), min(end, self.source.statement_end(match.end()), match.end() + 2000)
            checksums.append(crc32(b" ".join(self.source.words(last, stop))))
            trivial += bool(_COMPARING.fullmatch(match[0])) and _cannot_fail(self.source, match.end(), stop)
        return checksums, trivial, last

    def _checksums(self, spans: list[Span]) -> bytes:
        return _pack(crc32(b" ".join(self.source.words(*span))) for span in spans)


def _cannot_fail(source: Source, start: int, end: int) -> bool:
    """Whether an assertion looks at nothing but constants, compares a thing with itself, or ends in `or True`."""
    operands = re.sub(rb"^\.\w+|(?<=\))\s*+(?:\.\w+)+", b",", source.code[start:end])
    names = set(re.findall(rb"\b[A-Za-z_]\w*", operands))
    if names <= _CONSTANTS:
        return bool(names or re.search(rb"\d", operands))
    text = re.sub(rb"^(?:\.\w+)?\((?:t,)?(.*)\)$", rb"\1", b"".join(source.plain(start, end).split()))
    sides = re.split(rb"===?|\)\.(?:to|isEqual)[\w.]*+\(|,", text)
    is_reflexive = len(sides) == 2 and sides[0] == sides[1]
    return is_reflexive or re.search(rb"(?:\bor|\|\|)\s*+(?:[Tt]rue|1)\s*+(?:[,)]|$)", operands) is not None
