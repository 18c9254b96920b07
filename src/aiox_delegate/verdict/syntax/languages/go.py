"""Tests and named subtests of `go test`."""

import re
from collections.abc import Iterator

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.outline import (
    SKIPPED,
    UNCOLLECTED,
    UNMARKED,
    Block,
    Kind,
    Reach,
    skip_at,
    skipped_unless,
)
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    arguments_of,
    body_of,
    call_of,
    dotted_name,
    parts,
    string_value,
)

ASSERTION = (
    r"^(?:t|tt|tb|f)\.(?:Error|Fatal|Fail)\w*$|^(?:assert|require|is|s|suite|qt)\.(?!Run|New|T\b)[A-Z]"
    r"|(?:^|\.)(?:[aA]ssert|[cC]heck|[vV]erify|[eE]xpect|require)\w*(?:\.|$)|^panic$"
)

_ONE_PLATFORM = r"_(?:windows|linux|darwin|plan9|js|wasm|\w+bsd|solaris|aix|android|ios|arm|arm64|amd64|386)_test\.go$"


def blocks(source: Source) -> Iterator[Block]:
    for function in parts(source.root):
        name = source.field(function, "name")
        if function.type not in syntax_tree.NAMED_FUNCTIONS or name == "TestMain":
            continue
        kind = Kind.TEST if re.match(r"(?:Test|Fuzz|Example)(?![a-z])", name) else Kind.HELPER
        has_output = re.search(rb"(?i)//\s*(?:unordered )?output:", source.bytes_of(function))
        marks = frozenset([UNCOLLECTED]) if name.startswith("Example") and not has_output else UNMARKED
        yield Block(kind=kind, name=name, node=function, body=body_of(function), marks=marks)
    for call in filter(None, map(call_of, source.words("Run"))):
        arguments = arguments_of(call)
        if len(arguments) == 2 and arguments[0].type in syntax_tree.STRINGS and arguments[1].type == "func_literal":
            yield Block(kind=Kind.TEST, name=string_value(source, arguments[0]), node=call, body=body_of(arguments[1]))


def skips(source: Source) -> Iterator[tuple[Node, str]]:
    yield from _build_constraints(source)
    handles = {"t", "T", *(name.decode() for name in re.findall(rb"\b(\w+) \*?testing\.(?:TB?|F)\b", source.text))}
    for call in filter(None, map(call_of, source.words("Skip|Skipf|SkipNow"))):
        if dotted_name(source, call).rpartition(".")[0].rpartition(".")[2] in handles:
            yield skip_at(source, call)
    for word in source.words(r"[sS]kip(?:If|Unless|On|In|Without)\w*"):
        if call_of(word):
            yield word, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", source.label(word))
    for word in source.words("TestMain"):
        if word.parent is not None and _never_runs_the_tests(source, word.parent):
            yield word, SKIPPED


def _build_constraints(source: Source) -> Iterator[tuple[Node, str]]:
    for comment in source.root.named_children:
        if comment.type not in syntax_tree.COMMENTS:
            return
        if tags := re.match(r"//(?:go:build| *\+build) (.*)", source.label(comment)):
            never = re.search(r"(?<![!\w])(?:ignore|never|skip|disabled?|none|false)\b", tags[1])
            yield comment, SKIPPED if never else skipped_unless(re.sub(r"\bgo1", "version 1", tags[1]))


def _never_runs_the_tests(source: Source, main: Node) -> bool:
    runner = re.match(r"\((\w+) \*testing\.M\)", source.field(main, "parameters"))
    return runner is not None and not source.mentions(runner[1], body_of(main))


def reach(path: str) -> Reach:
    if not path.endswith("_test.go") or re.search(r"(?:^|/)[_.]", path):
        return Reach.NONE
    return Reach.SOME if re.search(_ONE_PLATFORM, path) else Reach.ALL
