"""Tests of pytest and unittest."""

import re
from collections.abc import Iterator
from functools import lru_cache

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.outline import (
    ABSTRACT,
    SKIPPED,
    UNCOLLECTED,
    UNMARKED,
    Block,
    Kind,
    Marks,
    Reach,
    guard_of,
    skip_at,
    skipped_if,
    skipped_unless,
)
from aiox_delegate.verdict.syntax.syntax_tree import (
    DEEPEST,
    Node,
    Source,
    ancestors,
    arguments_of,
    call_of,
    dotted_name,
    parts,
    unwrapped,
    walk,
)

ASSERTION = r"(?:^|\.)(?:_?(?:assert|check|verify|expect)\w*|raises|warns|deprecated_call|fail)$"

_HOOK = r"(?i)(?:async)?set_?up(?:_?(?:class|module|method|function))?"
_PLAIN_MARKS = {"skip", "xfail", "expectedFailure"}
_CONDITIONAL_MARKS = {"skipif", "skipIf", "skipUnless"}
_SKIP_CALLS = {"pytest.skip", "pytest.xfail", "pytest.exit"}
_DEFINITIONS = {"function_definition", "class_definition", "decorated_definition"}


def blocks(source: Source) -> Iterator[Block]:
    return _module(source).blocks(source.root, depth=0)


def skips(source: Source) -> Iterator[tuple[Node, str]]:
    module = _module(source)
    yield from module.skip_calls()
    yield from module.marking_assignments()


def reach(path: str) -> Reach:
    if re.search(r"(?:^|/)(?:\.[^/]+|venv)/", path):
        return Reach.NONE
    name = path.rpartition("/")[2]
    if name.startswith("test_") or name.endswith("_test.py"):
        return Reach.ALL
    return Reach.SOME if name.startswith("test") else Reach.NONE


class _Module:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.imported = dict(_imported_names(source))
        self.mark_aliases: dict[str, Marks] = {}
        for statement in map(unwrapped, parts(source.root)):
            if statement.type == "assignment":
                self._note_alias(statement)
        self.bases: dict[str, set[str]] = {}
        for keyword in source.words("class"):
            if keyword.parent is not None:
                self.bases[source.field(keyword.parent, "name")] = self._bases_of(keyword.parent)
        self.inherited = {base for bases in self.bases.values() for base in bases}

    def _note_alias(self, assignment: Node) -> None:
        name = self.source.field(assignment, "left")
        value = assignment.child_by_field_name("right")
        if value is None:
            return
        if value.type == "attribute" and self.last_name(value) in _PLAIN_MARKS | _CONDITIONAL_MARKS:
            self.imported[name] = self.full_name(value)
        elif marks := self.marks_of(unwrapped(value)):
            self.mark_aliases[name] = marks

    def _bases_of(self, definition: Node) -> set[str]:
        listed = parts(definition.child_by_field_name("superclasses"))
        return {self.last_name(base) for base in listed if base.type != "keyword_argument"} - {"object"}

    def full_name(self, node: Node) -> str:
        first, dot, rest = dotted_name(self.source, node).partition(".")
        return self.imported.get(first, first) + dot + rest

    def last_name(self, node: Node) -> str:
        return self.full_name(node).rpartition(".")[2]

    def marks_of(self, decorator: Node) -> Marks:
        name = self.last_name(decorator)
        argument = self.source.label(next(iter(arguments_of(decorator)), None))
        if name == "xfail" and argument and not re.match(r"(?!condition)\w+ ?=(?!=)", argument):
            name = "skipif"
        if name in _PLAIN_MARKS:
            return frozenset([SKIPPED])
        if name in _CONDITIONAL_MARKS:
            return frozenset([skipped_unless(argument) if name == "skipUnless" else skipped_if(argument)])
        if name == "nottest":
            return frozenset([UNCOLLECTED])
        if name in self.mark_aliases:
            return self.mark_aliases[name]
        return frozenset([name]) if re.match(r"_?(?:skip|xfail)(?:_|[A-Z]|if|unless)", name) else UNMARKED

    def blocks(self, scope: Node, depth: int) -> Iterator[Block]:
        """The definitions in a module or class, including those under an `if` or a `try`."""
        members = [node for node in walk(scope, stop_at=_ends_the_search) if _ends_the_search(node)]
        last_bindings = {(member.parent, name): member for member in members for name in self._bound_by(member)}
        for member in members:
            if member.type not in _DEFINITIONS:
                continue
            definition = member.child_by_field_name("definition") or member
            name = self.source.field(definition, "name")
            decorators = [parts(each)[0] for each in parts(member) if each.type == "decorator" and parts(each)]
            marks = UNMARKED.union(*map(self.marks_of, decorators))
            if last_bindings[member.parent, name] != member:
                marks |= {UNCOLLECTED}
            body = definition.child_by_field_name("body")
            if definition.type == "class_definition" and body is not None and depth < DEEPEST:
                inside = list(self.blocks(body, depth + 1))
                yield self._class(Block(kind=Kind.GROUP, name=name, node=member, body=body, marks=marks), inside)
                yield from inside
            elif kind := self._function_kind(name, decorators):
                yield Block(kind=kind, name=name, node=member, body=body, marks=marks)

    def _bound_by(self, statement: Node) -> list[str]:
        """A later definition, `del` or assignment of the same name takes a test away."""
        if statement.type in _DEFINITIONS:
            return [self.source.field(statement.child_by_field_name("definition") or statement, "name")]
        text = self.source.label(statement)
        if statement.type == "delete_statement":
            return re.findall(r"\w+", text)[1:]
        return re.findall(r"^(\w+)(?:\.__test__ ?= ?False| ?= ?(?:None|lambda))", text)

    def _function_kind(self, name: str, decorators: list[Node]) -> Kind | None:
        if re.fullmatch(_HOOK, name) or any("autouse" in self.source.label(each) for each in decorators):
            return None
        is_fixture = any(self.last_name(each) == "fixture" for each in decorators)
        return Kind.TEST if name.startswith("test") and not is_fixture else Kind.HELPER

    def _class(self, group: Block, inside: list[Block]) -> Block:
        marks = group.marks | self._collection_marks(group, inside)
        # A class that only inherits its tests stands for them.
        has_test_base = any(not base.endswith("TestCase") for base in self.bases.get(group.name, ()))
        has_tests = any(block.kind == Kind.TEST for block in inside)
        borrows = "Test" in group.name and ABSTRACT not in marks and has_test_base and not has_tests
        kind = Kind.TEST if borrows else Kind.GROUP
        return Block(kind=kind, name=group.name, node=group.node, body=group.body, marks=marks, only_inherits=borrows)

    def _collection_marks(self, group: Block, inside: list[Block]) -> set[str]:
        constructors = (block.node.parent for block in inside if block.name == "__init__")
        is_named_as_test = group.name.startswith("Test")
        is_collected = self._has_imported_base(group.name) or (is_named_as_test and group.body not in constructors)
        if group.name in self.inherited or re.search(r"Mixin|Base|Abstract|Common|Shared", group.name):
            return set() if is_collected and is_named_as_test else {ABSTRACT}
        return set() if is_collected else {UNCOLLECTED}

    def _has_imported_base(self, name: str) -> bool:
        """Such a base may be unittest's TestCase."""
        family = {name}
        for _ in range(DEEPEST):
            parents = {base for member in family for base in self.bases.get(member, ())}
            if parents <= family:
                break
            family |= parents
        return bool(family - self.bases.keys() - {"ABC"})

    def skip_calls(self) -> Iterator[tuple[Node, str]]:
        names = {"skip", "xfail", "exit", "skipTest", "SkipTest", "importorskip"}
        names |= {alias for alias, full in self.imported.items() if full.rpartition(".")[2] in names}
        for word in self.source.words("|".join(map(re.escape, sorted(names)))):
            call = call_of(word)
            raised = next((each for each in ancestors(word) if each.type == "raise_statement"), None)
            if raised is not None and self.last_name(word) == "SkipTest":
                yield skip_at(self.source, raised)
            elif call is not None and self.last_name(call) == "importorskip":
                yield call, skipped_if("import " + self.source.label(next(iter(arguments_of(call)), None)))
            elif call is not None and (self.full_name(call) in _SKIP_CALLS or self.last_name(call) == "skipTest"):
                yield skip_at(self.source, call)

    def marking_assignments(self) -> Iterator[tuple[Node, str]]:
        for word in self.source.words("pytestmark|__test__|__unittest_skip__"):
            assignment = word.parent
            value = assignment.child_by_field_name("right") if assignment else None
            if value is None or value == word:
                continue
            if (self.source.label(word), value.type) in (("__test__", "false"), ("__unittest_skip__", "true")):
                yield word, UNCOLLECTED
            listed = parts(value) if value.type in syntax_tree.COLLECTIONS else [unwrapped(value)]
            for mark in UNMARKED.union(*map(self.marks_of, listed)):
                is_guarded = mark == SKIPPED and guard_of(self.source, word)
                yield skip_at(self.source, word) if is_guarded else (word, mark)


_module = lru_cache(2)(_Module)


def _ends_the_search(node: Node) -> bool:
    return node.type in _DEFINITIONS or node.type in ("expression_statement", "delete_statement")


def _imported_names(source: Source) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with its full dotted name."""
    for keyword in source.words("import"):
        statement = keyword.parent
        if statement is None:
            continue
        module = source.field(statement, "module_name")
        prefix = f"{module}." if module else ""
        for name in statement.children_by_field_name("name"):
            original = source.field(name, "name") or source.label(name)
            yield source.field(name, "alias") or original, prefix + original
