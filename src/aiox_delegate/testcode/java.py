"""Tests of JUnit 3 to 5 and TestNG."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode.outline import (
    ABSTRACT,
    SKIPPED,
    UNCOLLECTED,
    Block,
    Kind,
    Language,
    Reach,
    condition,
    condition_in_braces,
)
from aiox_delegate.testcode.source import C_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED, TRIPLE_QUOTED, Source, literals_of

_LITERALS = literals_of(C_COMMENT, TRIPLE_QUOTED, DOUBLE_QUOTED, SINGLE_QUOTED)
_PART = re.compile(rb"@(?!interface)([\w.]++)\s*+(\()?|[(;={]")
_SKIP = re.compile(
    rb"\b(?:assum(?:e|ing)(True|False|That|NotNull|NoException)|Assumptions\.abort|new (?:Skip|TestAborted)Exception)"
    rb"\s*+\("
)
_TESTS = {"Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate", "Theory", "Property"}


def _members(source: Source, at: int, end: int) -> Iterator[tuple[dict[str, str], str, int, int, int]]:
    """Each class or method: its annotations, the rest of its heading, and its start, body and end."""
    start = source.next_code(at)
    annotations: dict[str, str] = {}
    heading: list[bytes] = []
    while part := _PART.search(source.code, at, end):
        heading.append(bytes(source.code[at : part.start()] + (b" " if part[1] else part[0])))
        at = source.after(part.end() - 1) if part[0].endswith((b"(", b"{")) else part.end()
        if part[1]:
            annotations[part[1].decode().rpartition(".")[2]] = source.label(part.end(), at - 1) if part[2] else ""
        elif part[0] in b"{;":
            if part[0] == b"{" and not any(piece.endswith(b"=") for piece in heading):
                yield (
                    annotations,
                    b" ".join(b"".join(heading).split()).decode(errors="replace"),
                    start,
                    part.start(),
                    at,
                )
            start, annotations, heading = source.next_code(at), {}, []


def _blocks(source: Source) -> Iterator[Block]:
    is_jupiter = b"junit.jupiter" in source.code
    by_name = not is_jupiter and not re.search(rb"org\.junit\.(?:Test|\*)|org\.testng", source.code)

    def inside(first: int, last: int, depth: int, implicit: str) -> Iterator[Block]:
        for annotations, heading, start, body, end in _members(source, first, last):
            marks, words = set(_marks(annotations)), set(re.findall(r"\w+", heading))
            if (named := re.search(r"\b(?:class|interface|enum|record) (\w+)", heading)) and depth < 20:
                if words & {"abstract", "interface"}:
                    marks.add(ABSTRACT)
                elif depth and is_jupiter and "static" not in words and "Nested" not in annotations:
                    marks.add(UNCOLLECTED)
                yield Block(Kind.GROUP, named[1], start, body, end, frozenset(marks))
                prefix = "" if "Test" in annotations else "test" if by_name and "extends" in words else "\0"
                yield from inside(body + 1, end - 1, depth + 1, prefix)
            elif (named := re.search(r"\b(\w++) ?\(", heading)) and not _is_hook(named[1], annotations):
                is_test = _TESTS & {*annotations} or ({"public", "void"} <= words and named[1].startswith(implicit))
                marks |= {UNCOLLECTED} if words & {"private", "static"} else set()
                yield Block(Kind.TEST if is_test else Kind.HELPER, named[1], start, body, end, frozenset(marks))

    return inside(0, len(source.code), 0, "\0")


def _is_hook(name: str, annotations: dict[str, str]) -> bool:
    runs_around = name == "setUp" or any(annotation.startswith(("Before", "After")) for annotation in annotations)
    return runs_around and "Test" not in annotations


def _marks(annotations: dict[str, str]) -> Iterator[str]:
    for name, arguments in annotations.items():
        if name in ("Disabled", "Ignore") or (name == "Test" and re.search(r"\benabled ?= ?false", arguments)):
            yield SKIPPED
        elif name.startswith(("Disabled", "Enabled")):
            yield condition(name + " " + re.sub(r'disabledReason ?= ?"[^"]*"', "", arguments))
        elif name == "Test" and (switch := re.search(r"\benabled ?= ?(?!true| )([^,]*)", arguments)):
            yield condition(switch[1])


def _skips(source: Source) -> Iterator[tuple[int, str]]:
    for match in _SKIP.finditer(source.code):
        if not match[1]:
            yield match.start(), condition_in_braces(source, match.start())
            continue
        guards = (span for span in source.items(match.end() - 1) if source.code[span[0]] != ord('"'))
        guard = source.label(*next(guards, (0, 0)))
        yield match.start(), condition(guard if match[1] == b"False" else f"!{guard}")


def _reach(path: str) -> Reach:
    return Reach.ALL if re.search(r"(?:(?:^|/)(?:Test|IT)\w*|Tests?|TestCase|IT|ITCase)\.java$", path) else Reach.NONE


JAVA = Language(
    read=lambda text: Source(text, _LITERALS),
    blocks=_blocks,
    skips=_skips,
    reach=_reach,
    assertion=(
        rb"\b(?<!void )(?:assert\b|(?:assert|check|verify|expect|andExpect)\w*+(?=\s*+\()|fail(?=\()"
        rb"|expected(?= ?= ?\w+\.class))"
    ),
)
