"""Tests of pytest and unittest."""

import re
from collections.abc import Iterator
from functools import lru_cache

from aiox_delegate.testcode.outline import (
    ABSTRACT,
    DEEPEST,
    SKIPPED,
    UNCOLLECTED,
    UNMARKED,
    Block,
    Kind,
    Language,
    Marks,
    Reach,
    condition,
)
from aiox_delegate.testcode.source import DOUBLE_QUOTED, SINGLE_QUOTED, TRIPLE_QUOTED, Source, literals_of

_LITERALS = literals_of(
    rb"#[^\r\n]*+|\\\r?\n", TRIPLE_QUOTED, TRIPLE_QUOTED.replace(b'"', b"'"), DOUBLE_QUOTED, SINGLE_QUOTED
)
_LARGEST_PARSED = 300_000  # A syntax tree takes about a hundred times the memory of its text.
_NAME = rb"[\w\x80-\xff]++"
_HEADER = re.compile(rb"(?:(?:async[ \t]+)?(def|class)[ \t]+(%b)|(if|elif|else|try|except|finally|with|for)\b)" % _NAME)
_COLON = re.compile(rb"[(\[{:]")
_HOOK = re.compile(r"(?:async)?set_?up(?:_?(?:class|module|method|function))?", re.IGNORECASE)
_REFERENCE = re.compile(rb"(?<![\w.])([\w.]++)[ \t]*+(\()?")
_BINDING = (
    rb"(?m)^[ \t]{%d}(?:(?:async )?def |class |del |(?=\w++(?:\.__test__ *= *False| *= *(?:None|lambda))))"
    rb"([Tt]est[\w\x80-\xff]*+)"
)
_MAY_SKIP = rb"kip|xfail|pytest\.exit|pytestmark|__test__"
_SKIP_CALL = (
    rb"(?m)(?:^|:|=)[ \t]*+(?:return )?(raise[ \t]+)?"
    rb"((?:\w++\.){0,3}(?:skip|xfail|skipTest|importorskip|SkipTest|exit%b))\b[ \t]*+(\()?"
)
# What the project's Python may accept though ours does not.
_NEWER_SYNTAX = r"""^\s*(?:type \w|(?:async )?(?:def|class) \w+\[|except [\w.]+,)|\br?[ft]r?["']"""
_PLAIN_MARKS = {"skip", "xfail", "expectedFailure"}
_CONDITIONAL_MARKS = {"skipif", "skipIf", "skipUnless"}


def read(text: bytes) -> Source:
    return Source(text, _LITERALS, join_lines=True)


def statements(source: Source, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Of each statement in a block: where its decorators start, where it starts itself, and its end."""
    code = source.code
    at = first = source.next_code(start)
    following = _next_line(min(at - code.rfind(b"\n", 0, at) - 1, 1000))
    while at < end:
        match = following.search(code, at, end)
        if code[at] != ord("@"):
            yield first, at, match.start() if match else end
            first = match.end() if match else end
        at = match.end() if match else end


@lru_cache(64)
def _next_line(indent: int) -> re.Pattern[bytes]:
    return re.compile(rb"\n[ \t]{0,%d}+(?=\S)" % indent)


class _Module:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.code = code = source.code
        imported = re.findall(rb"(skip\w*+|xfail|expectedFailure|SkipTest|importorskip)[ \t]+as[ \t]+(\w+)", code)
        self.pytest_names = {b"pytest", *re.findall(rb"import[ \t]+pytest[ \t]+as[ \t]+(\w+)", code)}
        self.imports_skip = bool(re.search(rb"(?m)^[ \t]*+from _?pytest\b.*?(?:skip|xfail|\*)", code))
        self.renamed: dict[str, str] = {alias.decode(): name.decode() for name, alias in imported}
        self.aliases: dict[str, Marks] = {}
        for match in re.finditer(rb"(?m)^(\w++)[ \t]*+(?::[^=\n]*+)?=[ \t(]*+([\w.]++)", code):
            name, value = match[1].decode(), self.last_name(match[2])
            if value in _PLAIN_MARKS | _CONDITIONAL_MARKS and code[match.end() : match.end() + 1] != b"(":
                self.renamed[name] = value
            elif marks := self.marks_at(match.start(2)):
                self.aliases[name] = marks
        classes = re.findall(rb"(?m)^[ \t]*+class[ \t]+(%b)(?:\[[^]\n]*+\])?[ \t]*+(?:\(([^\n:]*+))?" % _NAME, code)
        self.bases = {
            _text(name): set(re.findall(r"(\w++)(?![.=])", _text(bases))) - {"object"} for name, bases in classes
        }
        self.inherited = {base for bases in self.bases.values() for base in bases}

    def last_name(self, dotted: bytes) -> str:
        name = _text(dotted).rpartition(".")[2]
        return self.renamed.get(name, name)

    def marks_at(self, at: int) -> Marks:
        """Of the decorator or mark whose name starts at `at`."""
        match = _REFERENCE.match(self.code, at)
        if not match:
            return UNMARKED
        name = self.last_name(match[1])
        start, end = self.source.first_item(match.start(2)) if match[2] else (at, at)
        argument = self.source.label(start, end)
        if name == "xfail" and argument and not re.match(r"(?!condition)\w+ ?=(?!=)", argument):
            name = "skipif"
        if name in _PLAIN_MARKS:
            return frozenset([SKIPPED])
        if name in _CONDITIONAL_MARKS:
            return frozenset([condition(f"not {argument}" if name == "skipUnless" else argument)])
        if name in self.aliases:
            return self.aliases[name]
        if name in ("nottest", "fixture"):
            return frozenset([UNCOLLECTED])
        return frozenset([name]) if re.match(r"_?(?:skip|xfail)(?:_|[A-Z]|if|unless)", name) else UNMARKED

    def blocks(self, start: int, end: int, depth: int = 0) -> Iterator[Block]:
        replaced = self._replaced(start, end)
        for first, at, stop in statements(self.source, start, end):
            header = _HEADER.match(self.code, at)
            if not header or depth > DEEPEST:
                continue
            body, name, marks = self._body(header.end(), stop), _text(header[2] or b""), UNMARKED
            for decorator in re.finditer(rb"(?<![^\n])[ \t]*+@[ \t]*+|^@", self.code[first:at]) if first < at else ():
                marks |= self.marks_at(first + decorator.end())
            if replaced.get(name, at) > at:
                marks |= {UNCOLLECTED}
            if header[1] == b"def":
                if not _HOOK.fullmatch(name) and b"autouse" not in self.code[first:at]:
                    is_test = name.startswith("test") and not re.search(rb"\bfixture\b", self.code[first:at])
                    yield Block(Kind.TEST if is_test else Kind.HELPER, name, first, body, stop, marks)
                continue
            if header[1]:
                yield self._class(name, first, body, stop, marks)
            elif header[3] in (b"if", b"elif", b"else"):
                mark = condition("not " + self.source.label(header.end(), body - 1))
                yield Block(Kind.BRANCH, "", first, body, stop, frozenset([mark]))
            yield from self.blocks(body, stop, depth + 1)

    def _body(self, at: int, end: int) -> int:
        while match := _COLON.search(self.code, at, end):
            if match[0] == b":":
                return match.end()
            at = self.source.after(match.start())
        return end

    def _replaced(self, start: int, end: int) -> dict[str, int]:
        """Where a test's name is last bound again, or deleted, in this block."""
        at = self.source.next_code(start)
        indent = min(at - self.code.rfind(b"\n", 0, at) - 1, 1000)
        # Far smaller than a set of names. A name that only collides is listed at its own place, which is harmless.
        seen = bytearray(max(end - start, 0) // 4 + 1)
        last = {}
        for match in re.compile(_BINDING % indent).finditer(self.code, start, end):
            if seen[slot := hash(match[1]) % len(seen)]:
                last[_text(match[1])] = match.start() + indent
            seen[slot] = True
        return last

    def _class(self, name: str, start: int, body: int, end: int, marks: Marks) -> Block:
        ancestors = [name]
        for ancestor in ancestors:
            ancestors += [base for base in self.bases.get(ancestor, ()) if base not in ancestors][
                : DEEPEST - len(ancestors)
            ]
        imported = [
            ancestor for ancestor in ancestors if ancestor not in self.bases and ancestor not in ("ABC", "ABCMeta")
        ]
        members = [bytes(self.code[at : at + 20]) for _, at, _ in statements(self.source, body, end)]
        constructed = any(member.startswith(b"def __init__") for member in members)
        collected = bool(imported) or (name.startswith("Test") and not constructed)
        if name in self.inherited or re.search(r"Mixin|Base|Abstract|Common|Shared", name):
            marks |= set() if collected and name.startswith("Test") else {ABSTRACT}
        elif not collected:
            marks |= {UNCOLLECTED}
        # A class that only inherits its tests stands for them.
        bases = self.bases.get(name, set())
        borrows = "Test" in name and ABSTRACT not in marks and any(not base.endswith("TestCase") for base in bases)
        has_tests = any(re.match(rb"(?:async )?def test|class Test|if ", member) for member in members)
        return Block(Kind.TEST if borrows and not has_tests else Kind.GROUP, name, start, body, end, marks)

    def skips(self) -> Iterator[tuple[int, str]]:
        code = self.code
        aliases = b"".join(b"|" + alias.encode() for alias in list(self.renamed)[:50])
        for match in re.finditer(_SKIP_CALL % aliases, code):
            name, owner = self.last_name(match[2]), match[2].rpartition(b".")[0]
            if name == "importorskip" and match[3]:
                yield match.start(2), "import " + condition(self.source.label(*self.source.first_item(match.start(3))))
            elif (match[1] or match[3]) and not match[0].startswith(b"=") and self._is_runners(name, owner):
                yield match.start(2), self._condition(match.start(2))
        for match in re.finditer(
            rb"(?m)^[ \t]*+(?:(pytestmark)\b|__test__ *= *False|__unittest_skip__ *= *True)", code
        ):
            if not match[1]:
                yield match.end() - 1, UNCOLLECTED
                continue
            for reference in _REFERENCE.finditer(code, match.end(), self.source.statement_end(match.end())):
                for mark in self.marks_at(reference.start()):
                    yield match.end(), self._condition(match.start(1)) if mark == SKIPPED else mark

    def _is_runners(self, name: str, owner: bytes) -> bool:
        """`cursor.skip(3)` and `sys.exit()` skip no test."""
        if name in ("skipTest", "SkipTest"):
            return True
        return owner in self.pytest_names if owner else self.imports_skip and name in ("skip", "xfail")

    def _condition(self, at: int) -> str:
        """From the header of the block that the statement at `at` stands in."""
        lines = self.source.lead(at, 5000).split(b"\n")
        indent, start = len(lines[-1]), at + 1
        for line in reversed(lines):
            start -= len(line) + 1
            if line.strip() and len(line) - len(line.lstrip()) < indent:
                header = _HEADER.match(line.lstrip())
                if header and header[3] not in (None, b"with", b"try"):
                    return condition(self.source.label(start, start + len(line)).removeprefix("if"))
                break
        return SKIPPED


def _text(name: bytes) -> str:
    return name.decode(errors="replace")


def _parses(source: Source) -> bool:
    import ast
    import warnings

    if len(source.text) > _LARGEST_PARSED:
        return source.balanced
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source.text)
    except SyntaxError as error:
        return source.balanced and ("f-string" in error.msg or bool(re.search(_NEWER_SYNTAX, error.text or "")))
    except (ValueError, RecursionError, MemoryError):
        return False
    return True


def _reach(path: str) -> Reach:
    if re.search(r"(?:^|/)(?:\.[^/]+|venv)/", path):
        return Reach.NONE
    name = path.rpartition("/")[2]
    return Reach.ALL if name.startswith("test_") or name.endswith("_test.py") else Reach(name.startswith("test"))


PYTHON = Language(
    read=read,
    blocks=lambda source: _Module(source).blocks(0, len(source.code)),
    skips=lambda source: _Module(source).skips() if re.search(_MAY_SKIP, source.code) else (),
    reach=_reach,
    assertion=(
        rb"\b(?:assert\b|(?<!def )(?:_?(?:assert|check|verify|expect)\w*+|raises|warns|deprecated_call|fail)(?=\())"
    ),
    parses=_parses,
)
