"""Where known values stand in a text, in time that does not grow with their number."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

_FEW = 100
_WORD = 4  # Bytes. Every value is at least twice as long, so it covers one aligned word of the text.


def spans(data: bytes, values: frozenset[str]) -> Iterator[tuple[int, int]]:
    for value in values if len(values) <= _FEW else _possibly_in(data, values):
        wanted = value.encode(errors="replace")
        start = data.find(wanted)
        while start >= 0:
            yield start, start + len(wanted)
            start = data.find(wanted, start + len(wanted))


def _possibly_in(data: bytes, values: frozenset[str]) -> set[str]:
    index = _by_word(values)
    return {value for word in index.keys() & set(_words(data)) for value in index[word]}


@lru_cache(maxsize=4)
def _by_word(values: frozenset[str]) -> dict[int, list[str]]:
    """Each value under four words from its end, one for each alignment. Many values start alike."""
    index: dict[int, list[str]] = {}
    for value in values:
        ending = value.encode(errors="replace")[-2 * _WORD :]
        for offset in range(_WORD):
            for word in _words(ending[offset : offset + _WORD]):
                index.setdefault(word, []).append(value)
    return index


def _words(data: bytes) -> Iterable[int]:
    return memoryview(data)[: len(data) // _WORD * _WORD].cast("I")
