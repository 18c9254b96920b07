"""Tests in any other language: the whole file is one test."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode.outline import Block, Kind, Language, Reach
from aiox_delegate.testcode.source import DOUBLE_QUOTED, SINGLE_QUOTED, Source, literals_of

_LITERALS = literals_of(rb"(?<![^\s\xbf])(?:#|//)[^\n]*+", DOUBLE_QUOTED, SINGLE_QUOTED)
_SKIP = (
    rb"(?m)^[ \t]*+(skip|pending|xit|xdescribe|@Ignore|@Disabled|\[Ignore|@tag :skip|GTEST_SKIP"
    rb"|\$this->markTestSkipped)\b(?! ?=)"
)


def _blocks(source: Source) -> Iterator[Block]:
    if source.next_code(0) < len(source.code):
        yield Block(Kind.TEST, "", 0, 0, len(source.code))


def _skips(source: Source) -> Iterator[tuple[int, str]]:
    for count, match in enumerate(re.finditer(_SKIP, source.code)):
        yield match.start(1), f"{match[1].decode()} {count}"


SCRIPT = Language(
    read=lambda text: Source(text, _LITERALS),
    blocks=_blocks,
    skips=_skips,
    reach=lambda path: Reach.ALL,
    assertion=(
        rb"(?im)\b(?:assert|expect|refute|should|XCTAssert|check|require_)\w*+"
        rb"|(?:^|(?<=[|&;!]))[ \t]*+(?:\[\[? |(?:test|grep|diff|cmp|ok|is|then) )|\bexit [1-9]"
    ),
    parses=lambda source: True,
)
