"""The summary of a test that is kept once its file has been read."""

import re
from array import array
from itertools import chain, islice, pairwise
from zlib import crc32

from msgspec import Struct

from aiox_delegate.testcode.outline import UNMARKED, Marks, Outline, Test
from aiox_delegate.testcode.source import LONGEST_STATEMENT, Source
from aiox_delegate.testcode.tables import Tables

_MOST_WORDS = 2000
_MOST_CHECKSUMS = 10_000
UNREAD = 0  # The checksum of each assertion or row past that number, which is only counted.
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


def sketch(words: list[bytes]) -> bytes:
    """Each word as an even number, and each pair of neighbours as an odd one."""
    telling = [word for word in words if word not in _FILLER]
    pairs = {crc32(first + b" " + second) | 1 for first, second in pairwise(telling)}
    return array("I", sorted({crc32(word) & ~1 for word in telling} | pairs)).tobytes()


class _Tally:
    def __init__(self) -> None:
        self.assertions = array("I")
        self.rows = array("I")
        self.skipped_rows = 0
        self.trivial = 0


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
        tally = _Tally()
        last = self._count(tally, block.start, block.end)
        code = self.source.code
        escapes = len(_ESCAPE.findall(code, block.body, last)) + len(_SWALLOWED.findall(code, block.start, block.end))
        parametrised = bool(tally.rows or _PARAMETRISED.search(code, block.start, block.end))
        checks = Checks(tally.rows.tobytes(), tally.skipped_rows, tally.trivial, escapes, parametrised)
        words = self._words(block.body, block.end)
        marks = test.own | test.inherited or UNMARKED
        checks = _ORDINARY if checks == _ORDINARY else checks
        return Case(self.path, test.scope, block.name, marks, sketch(words), tally.assertions.tobytes(), checks)

    def surroundings(self) -> Case:
        """The helpers and tables between the tests."""
        tally, at = _Tally(), 0
        tests = ((test.block.start, test.block.end) for test in self.outline.tests())
        for start, end in chain(tests, [(len(self.source.code), 0)]):
            if self.source.next_code(at) < start:
                self._count(tally, at, start)
            at = max(at, end)
        checks = Checks(tally.rows.tobytes(), tally.skipped_rows, tally.trivial)
        return Case(self.path, "", "", frozenset(self.outline.helper_marks), b"", tally.assertions.tobytes(), checks)

    def table_words(self) -> set[int]:
        rows = islice(self._tables.rows(0, len(self.source.code)), _MOST_CHECKSUMS)
        return {crc32(word) & ~1 for row in rows for word in self._words(*row)}

    def _count(self, tally: _Tally, start: int, end: int) -> int:
        """Adds the assertions and rows of a stretch of code, and tells where its last assertion starts."""
        source, last = self.source, start
        for match in self._assertion.finditer(source.code, start, end):
            last, checksum = match.start(), UNREAD
            if len(tally.assertions) < _MOST_CHECKSUMS:
                stop = min(end, source.statement_end(match.end()), last + LONGEST_STATEMENT)
                checksum = crc32(b" ".join(self._words(last, stop)))
                tally.trivial += bool(_COMPARING.fullmatch(match[0])) and _cannot_fail(source, match.end(), stop)
            tally.assertions.append(checksum)
        for row in self._tables.rows(start, end):
            if _SKIPPED_ROW.search(source.code, *row):
                tally.skipped_rows += 1
            else:
                tally.rows.append(crc32(b" ".join(self._words(*row))) if len(tally.rows) < _MOST_CHECKSUMS else UNREAD)
        return last

    def _words(self, start: int, end: int) -> list[bytes]:
        return self.source.words(start, min(end, start + 20 * _MOST_WORDS))[:_MOST_WORDS]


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
