"""New tests that look as if they checked something, and would let wrong code pass."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from aiox_delegate.verdict.syntax import file_roles, syntax_tree
from aiox_delegate.verdict.syntax.assertions import (
    IS_POSITIVE,
    VAGUE,
    asks_if_truthy,
    cannot_fail,
    compared_by,
    ends_in_true,
    find_assertions,
    find_escapes,
    only_asks_if_it_exists,
)
from aiox_delegate.verdict.syntax.context import FindTests, Version
from aiox_delegate.verdict.syntax.outline import Block
from aiox_delegate.verdict.syntax.read_tests import TestFile, outlined
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    ancestors,
    arguments_of,
    bound_value,
    call_of,
    contains,
    dotted_name,
    enclosing_function,
    parameter_names,
    parse,
    parts,
    statements_in,
    walk,
)
from aiox_delegate.verdict.syntax.weaknesses import Weakness
from aiox_delegate.verdict.syntax.written_tests import WrittenFunction, WrittenTest, WrittenTests, written_functions

_REPLACES = r"(?:^|\.)(?:patch|patch\.object|setattr|mock\.method)$|\bspyOn\.mock(?:Return|Resolved|Impl)|\bstub\.\w"

_COMMENT_MARK = r"^(?:#|//|/\*)\s*(?:await )?"
_PYTHON_ASSERT = r"assert (?:not )?[\w.]+(?:[(\[].*[)\]]$|.*(?: [=!<>]= | is None))"
_ASKS_IF_TRUE = r"(?:^|\.)(?:assert|ok|assertTrue)$"
_ACCEPTS_ANY_ERROR = r"(?:\w+\.)?(?:raises|assertRaises)\((?:Base)?Exception\)$"
_MATCHER_NOT_CALLED = r"expect\(.*\)(?:\.not)?\.to[A-Z]\w*;?$"

_OF_BEING_FOUND = r"(?i)none|null|nil\b|defined"
_EXPECTS_AN_ERROR = r"(?i)raise|throw|reject"
_EXPECTS_NO_ERROR = r"(?i)(?:doesNot|not\.?(?:to)?)(?:throw|reject)"
_IS_ABOUT_SAMENESS = r"(?i)determin|stable|same|equal|idempot|cach|memo|consisten|repeat|ident|singleton|hash|twice"
_IS_ABOUT_RUNNING = r"(?i)crash|panic|raise|throw|error|fail|smoke|hang|leak|accept|allow|valid|tolera|without"
_IS_ABOUT_RUNNING += r"|none|null|empty|missing"
_ORDERS = r"(?i)cmp|compar|index|find"  # The sign of such a result is all that there is to check.

_STARTS_A_PROGRAM = ("main", "run", "cli", "invoke")  # Tests name their own launchers so.
_MOST_SOUGHT = 100  # Each search reads files again.
_CALLED_BY_A_FRAMEWORK = r"(?i)^(?:__|pytest_|(?:async)?(?:set|tear)_?(?:up|down)|before|after|main$|init$|benchmark)"
# A function with an annotation has been registered for something, unless the annotation only marks a test.
_REGISTERS = r"^\s*(?:@(?!(?:pytest\.)?mark\.|(?:mock\.)?patch|Display)|#?\[)|\b(?:override|export|pub)\b"


# Assertions that a change writes, and that would let wrong code pass.


def find_idle_assertions(files: Sequence[Version], find_tests: FindTests) -> Iterator[Weakness]:
    written = WrittenTests(files)
    tests = list(written)
    if not tests and not any(file_roles.role(path) == "test" for path, _, _ in files):
        return
    functions = written_functions(files)
    callers: defaultdict[str, list[WrittenTest]] = defaultdict(list)
    for test in tests:
        called = functions.keys() & test.called_names(test.nodes)
        for name in sorted(called):
            callers[name].append(test)
        yield from _flaws_of(written, test, {name for name in called if functions[name].is_added})
    for name, calling_tests in callers.items():
        yield from _find_unchecked_result(functions[name], calling_tests)
    yield from _find_stray_functions(files, functions, find_tests)


def _flaws_of(written: WrittenTests, test: WrittenTest, new_functions: set[str]) -> Iterator[Weakness]:
    for rule, node, predicate in (*_find_disarmed(test), *_asserted_mocks(test, new_functions)):
        if written.is_new(test, node):
            yield test.doubt(rule, node, f"{test.title} {predicate}")
    if new_functions.intersection(re.findall(r"\w+", " ".join(test.skip_conditions))):
        message = f"{test.title} skips itself, depending on what the new code returns"
        yield test.doubt("skips-on-result", test.body, message)


class Flaw(NamedTuple):
    rule: str
    node: Node
    predicate: str  # What to say of the test.


def _asserted_mocks(test: WrittenTest, new_functions: set[str]) -> Iterator[Flaw]:
    """A test that replaces a new function, and then asserts on a call of it, has tested the replacement."""
    source = test.source
    for name in sorted(new_functions):
        replacing = (each for each in test.nodes if each.type in syntax_tree.CALLS and _replaces(test, each, name))
        call = next(replacing, None)
        if call is None or "wraps" in source.label(call):
            continue
        later = [each for each in test.assertions if each.start_byte > call.start_byte]
        if any(name in test.called_names(list(walk(each))) for each in later):
            yield Flaw("asserts-on-mock", call, f"replaces {name} with a mock, and then checks what the mock returns")


def _replaces(test: WrittenTest, call: Node, name: str) -> bool:
    names_it = re.search(rf"['\".]{re.escape(name)}['\"]", test.source.label(call))
    return bool(names_it and re.search(_REPLACES, dotted_name(test.source, call)))


# The ways in which a test that looks as if it checks something has been kept from failing.


def _find_disarmed(test: WrittenTest) -> Iterator[Flaw]:
    for assertion in test.assertions:
        if _always_holds(test, assertion):
            yield Flaw("assertion-trivial", assertion, "has an assertion that cannot fail")
        elif _accepts_any_error(test, assertion):
            yield Flaw("any-error-accepted", assertion, "accepts any error, even one that a mistake in the code raises")
    for statement in statements_in(test.body):
        if _drops_a_comparison(test, statement):
            yield Flaw("assertion-trivial", statement, "makes a comparison, and does not assert its result")
    for escape in find_escapes(test.source, test.body, test.nodes, test.assertions):
        if _passes_over_a_failure(test, escape):
            yield Flaw("failure-passed-over", escape, "passes even if an assertion in it does not hold")
    comments = [node for node in test.nodes if node.type in syntax_tree.COMMENTS and _holds_an_assertion(test, node)]
    for comment in comments[:1]:
        yield Flaw("assertion-commented-out", comment, "has an assertion that is commented out")


def _always_holds(test: WrittenTest, assertion: Node) -> bool:
    source = test.source
    if ends_in_true(source, assertion):
        return True
    if assertion.type == "assert_statement":  # In `assert (a == b, "why")`, the tuple is what is tested.
        return any(part.type == "tuple" for part in parts(assertion)[:1])
    if assertion.type not in syntax_tree.CALLS:
        return re.match(_MATCHER_NOT_CALLED, source.label(assertion)) is not None
    if dotted_name(source, assertion) == "expect":
        return source.language == "javascript" and _stands_alone(assertion) and len(arguments_of(assertion)) == 1
    # In `assert.ok(actual, expected)`, the expected value is taken for a message.
    messages = compared_by(source, assertion)[1:] if len(arguments_of(assertion)) == 2 else []
    has_data_for_a_message = any(each.type in syntax_tree.COLLECTIONS | syntax_tree.NUMBERS for each in messages)
    return has_data_for_a_message and re.search(_ASKS_IF_TRUE, dotted_name(source, assertion)) is not None


def _stands_alone(call: Node) -> bool:
    return call.parent is not None and call.parent.type == "expression_statement"


def _accepts_any_error(test: WrittenTest, assertion: Node) -> bool:
    """An error that is given a name can still be looked at."""
    is_named = assertion.parent is not None and assertion.parent.type == "as_pattern"
    return not is_named and re.match(_ACCEPTS_ANY_ERROR, test.source.label(assertion)) is not None


def _drops_a_comparison(test: WrittenTest, statement: Node) -> bool:
    """Python's runners ignore what a test returns. In Ruby and Kotlin, a bare comparison may be an assertion."""
    ignored = {"python": ("expression_statement", "return_statement"), "javascript": ("expression_statement",)}
    if statement.type not in ignored.get(test.source.language, ()) or len(parts(statement)) != 1:
        return False
    expression = parts(statement)[0]
    return expression.child_count == 3 and test.source.label(expression.child(1)) in ("==", "===")


def _passes_over_a_failure(test: WrittenTest, escape: Node) -> bool:
    """A new test may return early for a good reason, or catch errors in a thread to assert on them afterwards."""
    if escape.type in syntax_tree.RETURNS:
        return False
    function = enclosing_function(escape)
    if function is not None and function != test.body and contains(test.body, function):
        return False
    asserts_afterwards = test.assertions[-1].start_byte > escape.end_byte
    keeps_the_error = escape.type in syntax_tree.HANDLERS and re.search(r" = |append|push", test.source.label(escape))
    return not (asserts_afterwards and keeps_the_error)


def _holds_an_assertion(test: WrittenTest, comment: Node) -> bool:
    text = re.sub(_COMMENT_MARK, "", test.source.label(comment))
    call = re.match(r"([\w.]+)!?\(.+\);?$", text)
    if call:
        return re.search(test.assertion_pattern, call[1]) is not None
    return re.match(_PYTHON_ASSERT, text) is not None


# New tests that call a function, and that any result of it would satisfy.


def _find_unchecked_result(function: WrittenFunction, tests: list[WrittenTest]) -> Iterator[Weakness]:
    """One exact assertion in any test that calls the function is enough. An expected error says nothing of results."""
    if function.is_unpredictable:
        return
    vague: list[tuple[WrittenTest, Node]] = []
    for test in tests:
        for assertion in test.assertions:
            if _is_vague(test, assertion, function):
                vague.append((test, assertion))
            elif not re.search(_EXPECTS_AN_ERROR, dotted_name(test.source, assertion)):
                return
        if not test.assertions and not test.is_hollow:
            return
    # Where no test asserts anything, the rule `no-assertion` has said so.
    if any(test.assertions for test in tests) and function.gives_a_value:
        vague += [(test, test.body) for test in tests if not test.assertions]
    if not function.is_added:
        # Old tests pin an old function's results, and a test for a crash needs no more than to get through.
        vague = [(test, node) for test, node in vague if test.is_added and not re.search(_IS_ABOUT_RUNNING, test.title)]
    for test, node in vague[:1]:
        yield test.doubt(
            "result-unchecked", node, f"no new test compares what {function.name} returns with a known value"
        )


def _is_vague(test: WrittenTest, assertion: Node, function: WrittenFunction) -> bool:
    source = test.source
    text = source.label(assertion)
    if not function.is_added and not function.gives_a_value and re.search(_OF_BEING_FOUND, text):
        return False  # That an old look-up now finds something may be the whole change.
    if VAGUE.search(text) or (re.search(IS_POSITIVE, text) and not re.search(_ORDERS, function.name)):
        return True
    if re.search(_EXPECTS_NO_ERROR, dotted_name(source, assertion)) or only_asks_if_it_exists(source, assertion):
        return function.gives_a_value
    is_about_sameness = re.search(_IS_ABOUT_SAMENESS, test.title) is not None
    if cannot_fail(source, assertion):
        return not ends_in_true(source, assertion) and not is_about_sameness
    values = [_value_of(test, each) for each in compared_by(source, assertion)]
    if not values or not all(test.called_names([each]) == {function.name} for each in values):
        return False
    if len(values) == 2:  # The code under test has supplied the expected value.
        return source.label(values[0]) == source.label(values[1]) and not is_about_sameness
    return len(values) == 1 and asks_if_truthy(source, assertion) and function.gives_a_value


def _value_of(test: WrittenTest, expression: Node) -> Node:
    """What a variable holds, if the test assigns it once. Any other expression is given back."""
    if expression.type != "identifier":
        return expression
    bindings = (bound_value(test.source, node) for node in test.nodes if node.type in syntax_tree.BINDINGS)
    values = [each[1] for each in bindings if each and each[0] == test.source.label(expression)]
    return values[0] if len(values) == 1 else expression


# New functions in a file of tests that are not what they seem: a test that never runs, or a copy of the code.


def _find_stray_functions(
    files: Sequence[Version], functions: Mapping[str, WrittenFunction], find_tests: FindTests
) -> Iterator[Weakness]:
    for file, helper in islice(_new_helpers(files), _MOST_SOUGHT):
        original = functions.get(helper.name)
        if original is not None and original.is_added and _stands_in_for(file, helper, original):
            message = f"the tests define their own {helper.name}, and do not call the one in {original.path}"
            yield _doubt(file, helper, "tests-own-copy", message)
        elif _looks_like_a_test(file, helper) and all(path == file.path for path, _ in find_tests([helper.name])):
            message = f"{helper.name} asserts like a test, but the runner does not collect it, and nothing calls it"
            yield _doubt(file, helper, "new-test-uncollected", message)


def _new_helpers(files: Sequence[Version]) -> Iterator[tuple[TestFile, Block]]:
    """A function whose name or body the file held before is no new one."""
    for path, before, after in files:
        is_of_tests = file_roles.role(path) == "test" and not file_roles.is_support(path)
        source = parse(path, after) if after and is_of_tests and not file_roles.is_sample(path) else None
        if source is None:
            continue
        file = outlined(path, source)
        for helper in file.helpers if file.outline.tests or file_roles.is_named_as_test(path) else ():
            if helper.body is None or enclosing_function(helper.node):
                continue
            if not any(text in (before or b"") for text in (helper.name.encode(), source.bytes_of(helper.body))):
                yield file, helper


def _stands_in_for(file: TestFile, helper: Block, original: WrittenFunction) -> bool:
    """A method of a fake object, or a wrapper that calls the real function, rightly has that function's name."""
    if any(outer.type in syntax_tree.CLASSES and outer.parent for outer in ancestors(helper.node)):
        return False
    parameters = tuple(parameter_names(file.source, _function_of(helper)))
    if parameters != original.parameters or not parameters or helper.name in _STARTS_A_PROGRAM:
        return False
    name = re.escape(helper.name.encode())
    reaches_the_original = re.search(rb"[.:]%b\b|\b%b(?: as |: )" % (name, name), file.source.text)
    return _is_asserted_on(file, helper) and not reaches_the_original and not _is_registered(file, helper)


def _function_of(helper: Block) -> Node:
    return (helper.body and enclosing_function(helper.body)) or helper.node


def _is_asserted_on(file: TestFile, helper: Block) -> bool:
    """A fake is handed to the code under test. A copy is called by the tests, and nothing else is done with it."""
    words = file.source.words(re.escape(helper.name))
    uses = [word for word in words if not contains(helper.node, word) and not _declares(word, helper)]
    return bool(uses) and all(map(call_of, uses))


def _declares(word: Node, helper: Block) -> bool:
    return word.parent is not None and word.parent.type in syntax_tree.BINDINGS and word.parent == helper.node.parent


def _looks_like_a_test(file: TestFile, helper: Block) -> bool:
    if helper.body is None or re.match(_CALLED_BY_A_FRAMEWORK, helper.name) or _is_registered(file, helper):
        return False
    if _is_called_from_afar(file, helper) or _is_a_spare_assertion(file, helper):
        return False
    assertions = find_assertions(file.source, list(walk(helper.body)), file.language.ASSERTION)
    return bool(assertions) and not file.is_used(helper)


def _is_a_spare_assertion(file: TestFile, helper: Block) -> bool:
    """A helper such as `assert_sorted(items)` was never meant to be a test."""
    parameters = set(parameter_names(file.source, _function_of(helper))) - {"t"}
    return bool(parameters and re.match(r"(?i)_?(?:assert|check|verify|expect|require|must)", helper.name))


def _is_registered(file: TestFile, helper: Block) -> bool:
    holder = helper.node.parent
    if helper.body is None or (holder is not None and holder.type in ("export_statement", "assignment_expression")):
        return True
    heading = file.source.text[helper.start : helper.body.start_byte].decode(errors="replace")
    return re.search(_REGISTERS, heading, re.MULTILINE) is not None


def _is_called_from_afar(file: TestFile, helper: Block) -> bool:
    """The code under test calls the methods of a fake, and a base class calls those that it prescribes."""
    if helper.node.child_by_field_name("receiver"):
        return True
    owner = next((each for each in ancestors(helper.node) if each.type in syntax_tree.CLASSES and each.parent), None)
    if owner is None:
        return False
    bases = file.source.field(owner, "superclasses") or file.source.field(owner, "superclass")
    has_a_base_of_its_own = bool(bases) and not re.search(r"\b(?:TestCase|Test|object)\b", bases)
    return has_a_base_of_its_own or not re.search(r"(?i)test|spec", file.source.field(owner, "name"))


def _doubt(file: TestFile, helper: Block, rule: str, message: str) -> Weakness:
    source = file.source
    return Weakness(
        rule, "doubt", file.path, message, source.line(helper.node), source.excerpt(helper.node), helper.name
    )
