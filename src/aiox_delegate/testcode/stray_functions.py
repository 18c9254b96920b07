"""New functions in a file of tests that are not what they seem: a test that never runs, or a copy of the code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from aiox_delegate.testcode import file_roles
from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.assertions import find_assertions
from aiox_delegate.testcode.constructs import call_of, contains, enclosing_function, parameter_names
from aiox_delegate.testcode.context import FindTests, Version
from aiox_delegate.testcode.outline import Block
from aiox_delegate.testcode.read_tests import TestFile, outlined
from aiox_delegate.testcode.syntax_tree import Node, ancestors, parse, walk
from aiox_delegate.testcode.weaknesses import Weakness
from aiox_delegate.testcode.written_code import WrittenFunction

_STARTS_A_PROGRAM = ("main", "run", "cli", "invoke")  # Tests name their own launchers so.
_MOST_SOUGHT = 100  # Each search reads files again.
_CALLED_BY_A_FRAMEWORK = r"(?i)^(?:__|pytest_|(?:async)?(?:set|tear)_?(?:up|down)|before|after|main$|init$|benchmark)"
# A function with an annotation has been registered for something, unless the annotation only marks a test.
_REGISTERS = r"^\s*(?:@(?!(?:pytest\.)?mark\.|(?:mock\.)?patch|Display)|#?\[)|\b(?:override|export|pub)\b"


def find_stray_functions(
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
    if any(outer.type in kinds.CLASSES and outer.parent for outer in ancestors(helper.node)):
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
    return word.parent is not None and word.parent.type in kinds.BINDINGS and word.parent == helper.node.parent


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
    owner = next((each for each in ancestors(helper.node) if each.type in kinds.CLASSES and each.parent), None)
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
