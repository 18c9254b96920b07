"""The summary of a test that is kept once its file has been read. It holds checksums, and no syntax tree."""

import re
from array import array
from collections.abc import Iterable
from itertools import pairwise
from zlib import crc32

from msgspec import Struct

from aiox_delegate.testcode.marks import UNMARKED, Marks, Reach

MODULE = "mod "  # How the name of a test starts that stands for a Rust test module kept in another file.

_MOST_WORDS = 2000
_EMPTY_STRING = rb"""(?<![\w"'])(?:""|'')(?![\w"'])"""
_FILLER = frozenset(
    b"assert assertEqual assertEquals assert_eq expect toBe toEqual self def const let var async await function func t "
    b"testing T if err nil new final pass do end to eq must_equal assert_equal val shouldBe Assert Equal".split()
)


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
