"""Where known values stand in a text, also across a line break, in time that does not grow with their number."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

# Tools wrap base64 and hex. The next line may be indented or part of a patch, and JSON escapes the break.
_BREAK = rb"(?:(?:\r?\n|(?:\\r)?\\n)[+-]?[ \t]*)?"
_IN_A_BREAK = b"\r\n\\rn+- \t"
_WORD = 4  # Bytes.
# One word in so many bytes of the text is looked up, and a value that is long enough must cover one of those words.
_WIDE_STEP, _NARROW_STEP = 16, 4
_FEW = 20  # Searching for so many values, one by one, costs as much as looking words up at the wide step.
_MOST_AT_WIDE_STEP = 2000  # The index has as many entries for each value as its step has bytes.
_SMALL_SEARCH = 1 << 21  # Values times bytes. Below this, an index is not worth building.
_CUT_MARKS = (rb"\.\.\.+", "…".encode(), rb"\[\d{1,9} chars\]")
_SHORTEST_PART, _LONGEST_PART = 6, 130  # Bytes of a value beside such a mark.

Parts = dict[bytes, set[bytes]]
Needle = tuple[bytes, bytes]  # A value, and the same without the characters of a break.


def spans(data: bytes, values: frozenset[str]) -> Iterator[tuple[int, int]]:
    if not values:
        return
    squeezed = _squeezed(data)
    for value, needle in _possibly_in(squeezed, values):
        if needle not in squeezed:
            continue
        if squeezed.count(needle) == data.count(value):
            yield from _exactly(data, value)
        else:
            wrapped = _BREAK.join(re.escape(bytes([byte])) for byte in value)
            yield from (match.span() for match in re.finditer(wrapped, data))


def shortened_spans(data: bytes, values: frozenset[str]) -> Iterator[tuple[int, int]]:
    """The start of a value before an ellipsis, and its end after one. Test runners cut long strings in this way."""
    cuts = [cut.span() for mark in _CUT_MARKS for cut in re.finditer(mark, data)] if values else []
    if not cuts:
        return
    starts, ends = _starts_and_ends(values)
    for cut_start, cut_end in cuts:
        before = data[max(0, cut_start - _LONGEST_PART) : cut_start]
        after = data[cut_end : cut_end + _LONGEST_PART]
        for part in starts.get(before[-_SHORTEST_PART:], ()):
            if before.endswith(part):
                yield cut_start - len(part), cut_start
        for part in ends.get(after[:_SHORTEST_PART], ()):
            if after.startswith(part):
                yield cut_end, cut_end + len(part)


@lru_cache(maxsize=4)
def _starts_and_ends(values: frozenset[str]) -> tuple[Parts, Parts]:
    """Each start of a value under its last bytes, and each end under its first."""
    starts: Parts = {}
    ends: Parts = {}
    for value, _ in _needles(values):
        for length in range(_SHORTEST_PART, min(len(value), _LONGEST_PART + 1)):
            start, end = value[:length], value[-length:]
            starts.setdefault(start[-_SHORTEST_PART:], set()).add(start)
            ends.setdefault(end[:_SHORTEST_PART], set()).add(end)
    return starts, ends


def unwrapped(found: bytes) -> bytes:
    """The value that a span holds, if it was wrapped."""
    return re.sub(_BREAK, b"", found)


def _squeezed(data: bytes) -> bytes:
    return data.translate(None, _IN_A_BREAK)


def _exactly(data: bytes, value: bytes) -> Iterator[tuple[int, int]]:
    start = data.find(value)
    while start >= 0:
        yield start, start + len(value)
        start = data.find(value, start + len(value))


def _possibly_in(squeezed: bytes, values: frozenset[str]) -> Iterable[Needle]:
    if len(squeezed) * len(values) < _SMALL_SEARCH:
        return _needles(values)
    unindexed, indexes = _indexes(values)
    found = set(unindexed)
    words = _words(squeezed)
    for step, index in indexes.items():
        for word in index.keys() & words[:: step // _WORD]:
            found.update(index[word])
    return found


@lru_cache(maxsize=4)
def _needles(values: frozenset[str]) -> list[Needle]:
    encoded = (value.encode(errors="replace") for value in values)
    return [(value, _squeezed(value)) for value in encoded]


@lru_cache(maxsize=4)
def _indexes(values: frozenset[str]) -> tuple[list[Needle], dict[int, dict[int, list[Needle]]]]:
    """The needles that are searched for one by one, and for each step an index of the others."""
    rest, indexes = _needles(values), {}
    for step in (_WIDE_STEP, _NARROW_STEP) if len(values) <= _MOST_AT_WIDE_STEP else (_NARROW_STEP,):
        shortest = step + _WORD - 1
        long_enough = [needle for needle in rest if len(needle[1]) >= shortest]
        if len(long_enough) > _FEW * _WIDE_STEP // step:
            indexes[step] = _by_word(long_enough, shortest)
            rest = [needle for needle in rest if len(needle[1]) < shortest]
    return rest, indexes


def _by_word(needles: list[Needle], length: int) -> dict[int, list[Needle]]:
    """Each needle under every word of its last `length` bytes. Many values start alike."""
    index: dict[int, list[Needle]] = {}
    for needle in needles:
        ending = needle[1][-length:]
        for offset in range(_WORD):
            for word in _words(ending[offset:]):
                index.setdefault(word, []).append(needle)
    return index


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) // _WORD * _WORD].cast("I")
