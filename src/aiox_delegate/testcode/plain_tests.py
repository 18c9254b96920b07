"""Tests in a language that has no grammar here, read line by line. The whole file is one test."""

import re

from aiox_delegate.testcode.cases import Case, FileChange, Spot, checksum, sketch_of, words_in

_ASSERTION = re.compile(
    rb"(?i)\b(?:assert|expect|refute|should|XCTAssert|check|require_)"
    rb"|(?:^|[|&;!])[ \t]*+(?:\[\[? |(?:test|grep|diff|cmp|ok|is|then) )|\bexit [1-9]"
)
_SKIP = re.compile(
    rb"(skip|pending|xit|xdescribe|@Ignore|@Disabled|@tag :skip|GTEST_SKIP|\$this->markTestSkipped)\b(?! ?=)"
)
_EARLY_END = re.compile(rb"\b(?:exit 0|return)[ \t]*+(?:[;}]|$)")
_IGNORED_STATUS = re.compile(rb"\|\| *(?:true|:)$")


def read_change(path: str, before: bytes | None, after: bytes | None) -> FileChange:
    return FileChange(old=_cases(path, before), new=_cases(path, after))


def _cases(path: str, text: bytes | None) -> list[Case]:
    numbered = enumerate((text or b"").removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1)
    lines = {number: line.strip() for number, line in numbered if line.strip() and not _is_comment(line)}
    if not lines:
        return []
    assertions = [number for number, line in lines.items() if _ASSERTION.search(line)]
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
