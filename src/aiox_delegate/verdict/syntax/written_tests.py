"""The tests that a change adds or edits, as syntax trees."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.review import Place
from aiox_delegate.verdict.syntax import file_roles, syntax_tree
from aiox_delegate.verdict.syntax.assertions import fails_outright, find_assertions, find_escapes
from aiox_delegate.verdict.syntax.changed_code import is_out_of_reach, read_edit
from aiox_delegate.verdict.syntax.context import Version
from aiox_delegate.verdict.syntax.outline import SKIPPED, UNCOLLECTED, Marks, conditions, is_guard
from aiox_delegate.verdict.syntax.read_tests import TestFile, outlined
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    ancestors,
    condition_of,
    contains,
    dotted_name,
    function_name,
    is_constant,
    is_function,
    own_nodes,
    parameter_names,
    parse,
    parts,
    statements_in,
    unwrapped,
    walk,
)
from aiox_delegate.verdict.syntax.weaknesses import Weakness

_MOST_SOUGHT = 2000  # Each search reads all the old text again.

_MAKES_A_VALUE = r"(?:to|as|make|build|create|format|render|serialize)(?:$|[A-Z_])"
_BUILDS = (
    r"\.(?:join|replace|replaceAll|slice|format|strip|trim|lower|toLowerCase)$"
    r"|^(?:sum|round|int|str|String|Math\.\w+)$"
)
_VARIES = rb"(?i)\b(?:now|utcnow|today|time|monotonic|perf_counter|getpid)\(|\b(?:u?rand|uuid|secrets\.)"
_ANSWERS_YES_OR_NO = r"^(?:is|has|can|should)(?:$|[A-Z_])|[mM]atch|[vV]alid|[eE]qual"
_SAYS_YES_OR_NO = r"[=!]=| [<>]=? |\b(?:not|is|in|[Tt]rue|[Ff]alse|None|null)\b|^!|\.(?:test|includes|some|every)\("

_MEASURED_LANGUAGES = ("python", "javascript")
_NEVER_EMPTY = r"[\[(]|range\(|[A-Z][A-Z_\d]+\b"


class WrittenTest(Struct, frozen=True, kw_only=True):
    path: str
    title: str
    source: Source
    body: Node
    nodes: list[Node]  # All those of its body.
    assertions: list[Node]
    skip_conditions: Marks
    assertion_pattern: str  # What names an assertion in its language.
    is_added: bool  # The file had no test of its name before.
    is_hollow: bool  # It has no assertion, and checks nothing by other means.

    def called_names(self, nodes: Sequence[Node]) -> set[str]:
        calls = (node for node in nodes if node.type in syntax_tree.CALLS)
        return {dotted_name(self.source, call).rpartition(".")[2] for call in calls}

    def doubt(self, rule: str, node: Node, message: str) -> Weakness:
        source = self.source
        return Weakness(rule, "doubt", self.path, message, source.line(node), source.excerpt(node), self.title)


class WrittenTests:
    def __init__(self, files: Sequence[Version]) -> None:
        self._files = [version for version in files if _holds_tests(version[0])]
        self._sought = 0

    def __iter__(self) -> Iterator[WrittenTest]:
        """Tests that do not run are left out."""
        for path, before, after in self._files:
            old, new = parse(path, before or b""), parse(path, after or b"")
            if old is not None and new is not None:
                yield from _written(outlined(path, old), outlined(path, new))

    def is_new(self, test: WrittenTest, node: Node) -> bool:
        """Whether no file of the change held these words before. Text that moved or was reformatted is not new."""
        self._sought += 1
        return self._sought <= _MOST_SOUGHT and _words(test.source.bytes_of(node)) not in self._old_words

    @cached_property
    def _old_words(self) -> bytes:
        return b"\n".join(_words(before or b"") for _, before, _ in self._files)


def _holds_tests(path: str) -> bool:
    is_test_file = file_roles.role(path) == "test" and not file_roles.is_sample(path)
    return is_test_file or path.endswith(".rs")


def _written(old: TestFile, new: TestFile) -> Iterator[WrittenTest]:
    pattern = new.language.ASSERTION
    old_names = {test.block.name for test in old.outline.tests}
    for test in new.tests_missing_from(old):
        body = test.block.body
        if body is None or (test.own | test.inherited) & {SKIPPED, UNCOLLECTED}:
            continue
        nodes = list(walk(body))
        assertions = find_assertions(new.source, nodes, pattern)
        yield WrittenTest(
            path=new.path,
            title=test.scope + test.block.name,
            source=new.source,
            body=body,
            nodes=nodes,
            assertions=assertions,
            skip_conditions=frozenset(each for each in conditions(test.own) if not is_guard(each)),
            assertion_pattern=pattern,
            is_added=test.block.name not in old_names,
            is_hollow=not assertions and new.case(test).is_hollow,
        )


def _words(text: bytes) -> bytes:
    return b" %b " % b" ".join(re.findall(rb"[\w\x80-\xff]+", text))


# The functions that a change adds or edits, as far as its tests are judged by them.


class WrittenFunction(Struct, frozen=True):
    name: str
    path: str
    is_added: bool  # A function that only moved to another file is not added.
    gives_a_value: bool  # Its result is no yes or no, so its being truthy says next to nothing.
    is_unpredictable: bool  # It reads the clock or draws lots, so no test can know its result.
    parameters: tuple[str, ...]


def written_functions(files: Sequence[Version]) -> dict[str, WrittenFunction]:
    old: set[str] = set()
    new: dict[str, WrittenFunction] = {}
    for path, before, after in files:
        edit = read_edit(path, before, after) if file_roles.role(path) == "code" else None
        if edit is None:
            continue
        old.update(_own_name(edit.old, node) for node in edit.old_nodes if is_function(node))
        for node in filter(is_function, edit.new_nodes):
            if name := _own_name(edit.new, node):
                new[name] = _described(path, edit.new, node, name)
    return {name: replace(function, is_added=name not in old) for name, function in new.items()}


def _described(path: str, source: Source, function: Node, name: str) -> WrittenFunction:
    return WrittenFunction(
        name=name,
        path=path,
        is_added=True,
        gives_a_value=_gives_a_value(source, function, name),
        is_unpredictable=re.search(_VARIES, source.bytes_of(function)) is not None,
        parameters=tuple(parameter_names(source, function)),
    )


def _own_name(source: Source, function: Node) -> str:
    return function_name(source, function).rpartition(".")[2]


def _gives_a_value(source: Source, function: Node, name: str) -> bool:
    if re.match(_MAKES_A_VALUE, name):
        return True
    results = [parts(node)[0] for node in own_nodes(function) if node.type in syntax_tree.RETURNS and parts(node)]
    if re.search(_ANSWERS_YES_OR_NO, name) or not results:
        return False
    if any(re.search(_SAYS_YES_OR_NO, source.label(_first_choice(each))) for each in results):
        return False
    # What goes into a call or an index, as in `table.get(key.lower())`, says nothing of what comes out.
    results = [result for result in results if not _is_an_input(result)]
    outside = (node for result in results for node in walk(result, stop_at=_is_an_input))
    return any(_is_built(source, node) for node in outside)


def _is_an_input(node: Node) -> bool:
    return node.type in syntax_tree.ARGUMENTS or "subscript" in node.type


def _first_choice(result: Node) -> Node:
    """In `a if b else c`, the condition says nothing about the kind of result."""
    result = unwrapped(result)
    if result.type in ("conditional_expression", "ternary_expression"):
        return result.child_by_field_name("consequence") or parts(result)[0]
    return result


def _is_built(source: Source, node: Node) -> bool:
    """Whether it is arithmetic, or makes a string."""
    if node.type in syntax_tree.CALLS:
        return re.search(_BUILDS, dotted_name(source, node)) is not None
    return node.type in syntax_tree.INTERPOLATIONS or source.field(node, "operator") in ("+", "-", "*", "/", "//")


# New assertions that a passing test may never reach. Only a run can tell whether it does.


class GuardedAssertion(Struct, frozen=True):
    place: Place
    test: str  # Its title.
    excerpt: str


def guarded_assertions(files: Sequence[Version]) -> Iterator[GuardedAssertion]:
    written = WrittenTests(files)
    for test in written:
        source = test.source
        if source.language not in _MEASURED_LANGUAGES:
            continue
        for statement in (*_guarded_statements(test), *_after_an_expected_error(test)):
            if written.is_new(test, statement):
                place = Place(test.path, source.line(statement), source.column(statement), source.last_line(statement))
                yield GuardedAssertion(place, test.title, source.excerpt(statement, most=2))


def _guarded_statements(test: WrittenTest) -> Iterator[Node]:
    first_return = _first_early_return(test)
    for assertion in test.assertions:
        statement = _statement_of(assertion)
        if statement is None or fails_outright(test.source, assertion) or is_out_of_reach(test.source, statement):
            continue
        if statement.start_byte > first_return or _is_guarded(test, statement):
            yield statement


def _after_an_expected_error(test: WrittenTest) -> Iterator[Node]:
    """The last statement of a `with raises(…)` block that has several. An earlier one may raise the error first."""
    for node in test.nodes:
        if node.type != "with_statement" or not re.match(r"with [\w.]*[rR]aises", test.source.label(node)):
            continue
        for last in statements_in(node.child_by_field_name("body"))[1:][-1:]:
            is_simple = last.type in ("expression_statement", "assert_statement")
            if is_simple and not fails_outright(test.source, unwrapped(last)):
                yield last


def _first_early_return(test: WrittenTest) -> int:
    """Its offset, or the end of the test. A return on another platform, or for want of a tool, is a way to skip."""
    for escape in find_escapes(test.source, test.body, test.nodes, test.assertions):
        if escape.type in syntax_tree.RETURNS and not _depends_on_the_machine(test, escape):
            return escape.start_byte
    return test.body.end_byte


def _statement_of(assertion: Node) -> Node | None:
    """None for an assertion that is only a part of a statement."""
    if assertion.type == "assert_statement":
        return assertion
    for node in (assertion, *ancestors(assertion)):
        if node.type == "expression_statement":
            return node if assertion in (node, unwrapped(node)) else None
    return None


def _surroundings(test: WrittenTest, node: Node) -> list[Node]:
    return [outer for outer in ancestors(node) if outer != test.body and contains(test.body, outer)]


def _depends_on_the_machine(test: WrittenTest, node: Node) -> bool:
    branches = (outer for outer in _surroundings(test, node) if outer.type in syntax_tree.BRANCHES)
    return any(is_guard(test.source.label(condition_of(branch))) for branch in branches)


def _is_guarded(test: WrittenTest, statement: Node) -> bool:
    around = _surroundings(test, statement)
    # Of two branches, one may rightly be left out.
    has_an_else = any(
        outer.child_by_field_name("alternative") for outer in around if outer.type in syntax_tree.BRANCHES
    )
    if has_an_else or _depends_on_the_machine(test, statement):
        return False
    return any(_may_be_passed_by(test, outer) for outer in around)


def _may_be_passed_by(test: WrittenTest, node: Node) -> bool:
    if node.type not in syntax_tree.LOOPS:
        return node.type in syntax_tree.BRANCHES or node.type in syntax_tree.HANDLERS or is_function(node)
    items = node.child_by_field_name("right")
    if items is None:
        return True
    return not is_constant(test.source, items) and not re.match(_NEVER_EMPTY, test.source.label(items))
