"""Tests of JUnit 3 to 5 and TestNG."""

import re
from collections.abc import Iterator

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.languages.annotated import AnnotatedMethod, Annotation, member_at, members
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
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    ancestors,
    arguments_of,
    body_of,
    call_of,
    parts,
    walk,
)

ASSERTION = r"(?:^|\.)(?:(?:assert|check|verify|expect(?!ed\b)|andExpect)\w*|fail)(?:\.|$)"

_TESTS = {"Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate", "Theory", "Property"}


def blocks(source: Source) -> Iterator[Block]:
    is_jupiter = b"junit.jupiter" in source.text
    goes_by_name = not is_jupiter and not re.search(rb"org\.junit\.(?:Test|\*)|org\.testng|kotlin\.test", source.text)
    for member in members(source):
        marks = {mark for annotation in member.annotations for mark in _marks(annotation)}
        if member.is_class:
            kind = Kind.GROUP
            marks |= _class_marks(member, is_jupiter)
        elif _is_hook(member):
            continue
        else:
            kind = Kind.TEST if _is_test(source, member, goes_by_name) else Kind.HELPER
            marks |= {UNCOLLECTED} if member.modifiers & {"private", "static"} else set()
        body = body_of(member.node)
        yield Block(
            kind=kind, name=member.name, node=member.node, body=body, marks=frozenset(marks), rows=_rows(member)
        )


def _outer_class(member: AnnotatedMethod) -> Node | None:
    return next((each for each in ancestors(member.node) if each.type in syntax_tree.CLASSES), None)


def _class_marks(member: AnnotatedMethod, is_jupiter: bool) -> set[str]:
    if member.modifiers & {"abstract", "interface"}:
        return {ABSTRACT}
    is_inner = _outer_class(member) is not None and "static" not in member.modifiers
    return {UNCOLLECTED} if is_jupiter and is_inner and "Nested" not in member.annotation_names else set()


def _is_hook(member: AnnotatedMethod) -> bool:
    runs_around = member.name == "setUp" or any(
        name.startswith(("Before", "After")) for name in member.annotation_names
    )
    return runs_around and "Test" not in member.annotation_names


def _is_test(source: Source, method: AnnotatedMethod, goes_by_name: bool) -> bool:
    if _TESTS & method.annotation_names:
        return True
    owner = _outer_class(method)
    if owner is None or "public" not in method.modifiers or source.field(method.node, "type") != "void":
        return False
    if goes_by_name and method.name.startswith("test") and owner.child_by_field_name("superclass"):
        return not parts(method.node.child_by_field_name("parameters"))
    return "Test" in member_at(source, owner).annotation_names  # TestNG marks a whole class.


def _marks(annotation: Annotation) -> Iterator[str]:
    name = annotation.name
    arguments = re.sub(r'disabledReason ?= ?"[^"]*"', "", annotation.arguments)
    switch = re.search(r"\benabled ?= ?(?!true| )([^,]*)", arguments)
    if name in ("Disabled", "Ignore", "Ignored"):
        yield SKIPPED
    elif name.startswith("Disabled"):
        yield skipped_if(f"{name} {arguments}")
    elif name.startswith("Enabled"):
        yield skipped_unless(f"{name} {arguments}")
    elif name == "Test" and switch:
        yield skipped_unless(switch[1])


def _rows(member: AnnotatedMethod) -> tuple[Node, ...]:
    rows = []
    for annotation in member.annotations:
        if annotation.name.endswith("Source"):
            tables = (node for node in walk(annotation.node) if node.type in syntax_tree.COLLECTIONS)
            rows += parts(next(tables, None))
    return tuple(rows)


def skips(source: Source) -> Iterator[tuple[Node, str]]:
    for word in source.words("SkipException|TestAbortedException|abort"):
        call = call_of(word)
        if call is not None and (source.label(word) != "abort" or "Assumptions" in source.label(call)):
            yield skip_at(source, call)
    for word in source.words("assum(?:e|ing)(?:True|False|That|NotNull|NoException)"):
        if call := call_of(word):
            guard = source.label(
                next((each for each in arguments_of(call) if each.type not in syntax_tree.STRINGS), None)
            )
            yield call, skipped_if(guard) if source.label(word) == "assumeFalse" else skipped_unless(guard)


def reach(path: str) -> Reach:
    return Reach.ALL if re.search(r"(?:(?:^|/)(?:Test|IT)\w*|Tests?|TestCase|IT|ITCase)\.java$", path) else Reach.NONE
