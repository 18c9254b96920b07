"""Tests of xUnit, NUnit and MSTest."""

import re
from collections.abc import Iterator

from aiox_delegate.verdict.syntax.languages.annotated import AnnotatedMethod, Annotation, members
from aiox_delegate.verdict.syntax.outline import (
    ABSTRACT,
    SKIPPED,
    UNCOLLECTED,
    Block,
    Kind,
    Reach,
    skip_at,
    skipped_if,
    skipped_unless,
)
from aiox_delegate.verdict.syntax.syntax_tree import Node, Source, arguments_of, body_of, call_of, dotted_name

ASSERTION = r"(?:^|\.)(?:\w*Assert\w*|Should\w*|Verif(?:y|ier)\w*|Check\w*|Received)(?:\.|$)"

_TEST = r"\w*(?:Fact|Theory|TestMethod)|Test|TestCase|TestCaseSource|Property"
_ROWS = {"InlineData", "TestCase", "DataRow", "Arguments"}
_HOOKS = {"SetUp", "OneTimeSetUp", "TestInitialize", "ClassInitialize"}


def blocks(source: Source) -> Iterator[Block]:
    directive_marks = _directive_marks(source)
    for member in members(source):
        names = {name.removesuffix("Attribute") for name in member.annotation_names}
        if member.node.type == "constructor_declaration" or names & _HOOKS:
            continue
        kind = Kind.TEST if any(re.fullmatch(_TEST, name) for name in names) else Kind.HELPER
        marks = set(_marks(source, member))
        if source.line(member.node) in directive_marks:
            marks.add(directive_marks[source.line(member.node)])
        yield Block(
            kind=Kind.GROUP if member.is_class else kind,
            name=member.name,
            node=member.node,
            body=body_of(member.node),
            marks=frozenset(marks),
            rows=tuple(each.node for each in member.annotations if each.name in _ROWS),
        )


def _marks(source: Source, member: AnnotatedMethod) -> Iterator[str]:
    for annotation in member.annotations:
        yield from _annotation_marks(annotation)
    if member.is_class and "abstract" in member.modifiers:
        yield ABSTRACT
    elif member.is_class and "TestClass" not in member.annotation_names and source.mentions("TestMethod", member.node):
        yield UNCOLLECTED


def _annotation_marks(annotation: Annotation) -> Iterator[str]:
    switch = re.search(r"\bSkip(When|Unless) ?= ?([^,]*)", annotation.arguments)
    if annotation.name in ("Ignore", "Explicit", "Skip"):
        yield SKIPPED
    elif annotation.name == "Platform":
        excludes = "Exclude" in annotation.arguments
        yield skipped_if(annotation.arguments) if excludes else skipped_unless(annotation.arguments)
    elif switch:
        yield skipped_if(switch[2]) if switch[1] == "When" else skipped_unless(switch[2])
    elif annotation.name not in _ROWS and re.search(
        r"\b(?:Skip|Explicit) ?=(?! ?(?:null|false))", annotation.arguments
    ):
        yield SKIPPED


def _directive_marks(source: Source) -> dict[int, str]:
    """The mark that `#if` gives each line. Grammar versions differ on what lies inside one, so lines are counted."""
    marks = {}
    open_conditions: list[str] = []
    for number, line in enumerate(source.text.decode("utf-8-sig", errors="replace").split("\n"), 1):
        directive = re.match(r"\s*#\s*(if|else|endif)\b(.*)", line)
        if directive and directive[1] == "if":
            open_conditions.append(directive[2])
        elif directive and open_conditions:
            closed = open_conditions.pop()
            if directive[1] == "else":
                open_conditions.append(f"not {closed}")
        elif open_conditions:
            marks[number] = skipped_unless(open_conditions[-1])
    return marks


def skips(source: Source) -> Iterator[tuple[Node, str]]:
    for call in filter(None, map(call_of, source.words("Ignore|Inconclusive|Skip|SkipWhen|SkipUnless|If|IfNot|That"))):
        name = dotted_name(source, call)
        guard = source.label(next(iter(arguments_of(call)), None))
        if name in ("Assert.Ignore", "Assert.Inconclusive", "Assert.Skip"):
            yield skip_at(source, call)
        elif name in ("Skip.If", "Assert.SkipWhen"):
            yield call, skipped_if(guard)
        elif name in ("Skip.IfNot", "Assert.SkipUnless", "Assume.That"):
            yield call, skipped_unless(guard)


def reach(path: str) -> Reach:
    """The runner looks at every class of a test project, whatever the name of its file."""
    return Reach.ALL
