"""Tests and named subtests of `go test`."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode.outline import (
    SKIPPED,
    UNCOLLECTED,
    UNMARKED,
    Block,
    Kind,
    Language,
    Reach,
    condition,
    condition_in_braces,
)
from aiox_delegate.testcode.source import C_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED, Source, literals_of

_LITERALS = literals_of(C_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED, rb"`[^`]*+`?")
_DECLARATION = re.compile(
    rb'(?m)^func[ \t]*+(\([^()]*+\))?[ \t]*+([\w\x80-\xff]++)[(\[]|\.Run(\()\s*+("\x01*")\s*+,\s*+func'
)
_SKIP = re.compile(rb"\b(?:(\w++|T\(\))\.Skip(?:f|Now)?|(?<!func )([sS]kip(?:If|Unless|On|In|Without)\w*+))\(")
_OUTPUT = re.compile(rb"(?i)//\s*+(?:unordered )?output:")
_ONE_PLATFORM = r"_(?:windows|linux|darwin|plan9|js|wasm|\w+bsd|solaris|aix|android|ios|arm|arm64|amd64|386)_test\.go$"


def _blocks(source: Source) -> Iterator[Block]:
    for match in _DECLARATION.finditer(source.code):
        if match[3]:
            name = source.label(*match.span(4)).strip('"')
            yield Block(Kind.TEST, name, match.start(), match.end(4), source.after(match.start(3)))
            continue
        name, body = match[2].decode(errors="replace"), source.after(match.end() - 1)
        brace = re.compile(rb"(?:interface ?\{\}|struct ?\{\}|[^\n{]){0,500}\{").match(source.code, body)
        if not brace or name == "TestMain":
            continue
        end = source.after(brace.end() - 1)
        is_test = re.match(r"(?:Test|Fuzz|Example)(?![a-z])", name)
        silent = name.startswith("Example") and not _OUTPUT.search(source.text, body, end)
        marks = frozenset([UNCOLLECTED]) if silent else UNMARKED
        yield Block(Kind.TEST if is_test else Kind.HELPER, name, match.start(), body, end, marks)


def _skips(source: Source) -> Iterator[tuple[int, str]]:
    code = source.code
    package = re.search(rb"(?m)^package\b", code)
    heading = source.text[: package.start() if package else 0].removeprefix(b"\xef\xbb\xbf")
    if tags := re.search(rb"(?m)^//(?:go:build| *\+build) (.*)", heading):
        never = re.search(rb"(?<![!\w])(?:ignore|never|skip|disabled?|none|false)\b", tags[1])
        yield -1, SKIPPED if never else "build " + condition(tags[1].decode(errors="replace"))
    handles = {b"t", b"T()", *re.findall(rb"\b(\w++) \*?testing\.(?:TB?|F)\b", code)}
    for match in _SKIP.finditer(code):
        if match[2] or match[1] in handles:
            yield match.start(), match[2].decode() if match[2] else condition_in_braces(source, match.start())
    if main := re.search(rb"(?m)^func TestMain\((\w+) \*testing\.M\) \{", code):
        uses = re.compile(rb"\b%b\b" % main[1]).search(code, main.end(), source.after(main.end() - 1))
        if not uses:
            yield main.start(), SKIPPED


def _reach(path: str) -> Reach:
    if not path.endswith("_test.go") or re.search(r"(?:^|/)[_.]", path):
        return Reach.NONE
    return Reach.SOME if re.search(_ONE_PLATFORM, path) else Reach.ALL


GO = Language(
    read=lambda text: Source(text, _LITERALS),
    blocks=_blocks,
    skips=_skips,
    reach=_reach,
    assertion=(
        rb"\b(?<!func )(?:(?:t|tb|f)\.(?:Error|Fatal|Fail)\w*+|(?:assert|require|is|s|suite)\.(?!Run|New|T\b)[A-Z]\w*+"
        rb"|(?:[aA]ssert|[cC]heck|[vV]erify|[eE]xpect|require)\w*+)(?=\()"
    ),
)
