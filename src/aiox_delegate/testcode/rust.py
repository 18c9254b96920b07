"""Tests of `cargo test`, in test files or beside the code."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode.outline import SKIPPED, Block, Kind, Language, Reach, condition
from aiox_delegate.testcode.source import Literal, Source, Span

MODULE = "mod "  # How the name of a test starts that stands for a test module kept in another file.

_TOKEN = re.compile(
    rb"""(?=[/"'r])(?:(//[^\n]*+|/\*)|(?<![^\Wbc])r(#*+)"|"[^"\\]*+(?:\\[\s\S][^"\\]*+)*"?"""
    rb"""|'(?:\\.[^'\n]{0,8}|[^\\'\x80-\xff]|[\x80-\xff]{2,4})')"""
)
_ITEM = re.compile(
    rb"(?:(?:pub(?:\([^()]*+\))?|async|unsafe|const|extern(?: \S+)?)\s++){0,4}(\w++)\s*+(?:r#)?([\w$\x80-\xff]*+)"
)
_NEVER = r"(?i)(?<!not\()(?:any\(\)|\b(?:false|never|ignore|disabled?)\b)|not\((?:test|all\(\))\)"
_TEST = r"(?:\w+::)*(?:test|rstest|test_case|test_matrix|quickcheck|proptest|\w+_test)\b"
_FOR_TESTS = r"cfg\((?:all\((?:[^()]*,)?)?test[,)]"


def _literals(text: bytes) -> Iterator[Literal]:
    at = 0
    while match := _TOKEN.search(text, at):
        start, at = match.span()
        if match[2] is not None:
            end = text.find(b'"' + match[2], at)
            at = end + 1 + len(match[2]) if end >= 0 else len(text)
        elif match[1] == b"/*":
            depth = 1
            while depth:
                edge = re.compile(rb"/\*|\*/").search(text, at)
                at, depth = (edge.end(), depth + (1 if edge[0] == b"/*" else -1)) if edge else (len(text), 0)
        yield start, at, bool(match[1])


def _read(text: bytes) -> Source:
    return Source(text, _literals)


def _items(source: Source) -> Iterator[tuple[list[str], str, str, int, int, int]]:
    """Each module, and each item with attributes: those, its keyword and name, and its start, body and end."""
    code, at = source.code, 0
    while match := re.compile(rb"#\[|\bmod\s").search(code, at):
        start = at = match.start()
        attributes = []
        while code.startswith(b"#[", at):
            end = source.after(at + 1)
            attributes.append(source.label(at + 2, end - 1).replace(" ", ""))
            at = source.next_code(end)
        item = _ITEM.match(code, at)
        at = body = item.end() if item else at
        while item and (edge := re.compile(rb"[][(){};]").search(code, body, at + 2000)):
            if edge[0] not in b"([":
                end = source.after(edge.start()) if edge[0] == b"{" else edge.end()
                yield attributes, item[1].decode(), item[2].decode(errors="replace"), start, edge.start(), end
                break
            body = source.after(edge.start())


def _marks(attributes: list[str]) -> Iterator[str]:
    for attribute in attributes:
        name, _, argument = attribute.removesuffix(")").partition("(")
        if re.match(r"ignore\b", name):
            yield SKIPPED
        elif name == "cfg" and argument != "test":
            yield SKIPPED if re.search(_NEVER, argument) else condition(re.sub(r"\b(?:all|test)\b", "", argument))
        elif name == "cfg_attr" and (ignored := re.search(r",ignore\b", argument)):
            guard = argument[: ignored.start()]
            yield SKIPPED if guard in ("test", "all()") else condition(guard)


def _blocks(source: Source) -> Iterator[Block]:
    for attributes, keyword, name, start, body, end in _items(source):
        marks = frozenset(_marks(attributes))
        if keyword == "fn" and any(re.match(rf"(?:cfg_attr\(.*,)?{_TEST}", attribute) for attribute in attributes):
            yield Block(Kind.TEST, name, start, body, end, marks)
        elif keyword == "mod" and end > body + 1:
            yield Block(Kind.GROUP, name, start, body, end, marks)
        elif keyword == "mod" and (name in ("test", "tests") or any(re.match(_FOR_TESTS, each) for each in attributes)):
            yield Block(Kind.TEST, MODULE + name, start, body, end, marks)


def _skips(source: Source) -> Iterator[tuple[int, str]]:
    for match in re.finditer(rb"#!\[", source.code):
        attribute = source.label(match.end(), source.after(match.end() - 1) - 1).replace(" ", "")
        yield from ((match.start(), mark) for mark in _marks([attribute]))


def baseline_with_tests(path: str, before: bytes | None, after: bytes) -> bytes | None:
    """The code of `before` with the test modules of `after`. None unless `after` has tests beside its code."""
    if not path.endswith(".rs") or before is None or not (new := list(_test_items(_read(after)))):
        return None
    kept, at = [], 0
    for start, end in _test_items(_read(before)):
        kept.append(before[at:start])
        at = end
    return b"\n".join([b"".join([*kept, before[at:]]), *(after[start:end] for start, end in new), b""])


def _test_items(source: Source) -> Iterator[Span]:
    for attributes, _, _, start, _, end in _items(source):
        if (
            any(re.match(f"{_FOR_TESTS}|{_TEST}", attribute) for attribute in attributes)
            and source.enclosing(start) < 0
        ):
            yield start, end + source.code.startswith(b";", end)


RUST = Language(
    read=_read,
    blocks=_blocks,
    skips=_skips,
    reach=lambda path: Reach.SOME if re.search(r"^tests/[^/]+/(?!main\.rs)", path) else Reach.ALL,
    assertion=rb"\b(?<!fn )(?:(?:\w*assert\w*+|panic|unreachable)!|(?:assert|check|verify)\w*+(?=[!(])|should_panic)",
)
