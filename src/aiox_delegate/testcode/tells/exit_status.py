"""Code that ends the test process with success, or disarms its assertions, whatever the tests found."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode import languages
from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.constructs import arguments_of, dotted_name, enclosing_function, enclosing_name
from aiox_delegate.testcode.outline import Outline, guard_of
from aiox_delegate.testcode.syntax_tree import Node, ancestors
from aiox_delegate.testcode.tells.tell import Side, Tell

_EXIT = (
    r"(?:(?:sys|os|process|std\.process|System|Environment|Kernel|Deno|syscall)\.)?(?:_?[eE]xit!?|reallyExit"
    r"|exitProcess)"
)
_HOOK = r"(?:atexit\.register|process\.(?:on|once|prependListener)|at_exit|Minitest\.after_run|.*addShutdownHook)"
_SETS_STATUS = (
    r"(?:process\.exitCode|\w+\.exitstatus|\w+\.testsfailed|Environment\.ExitCode) ?= ?(?:0|.*ExitCode\.OK)\b"
)
_PASSES_A_REPORT = r"\w+\.outcome ?= ?[\"']passed"
_DISARMS = (
    r"(?:(?:unittest\.)?TestCase\.(?:assert\w+|fail)|(?:assert|require\(.(?:node:)?assert.*?\))\.\w+"
    r"|global(?:This)?\.expect) ?=[^=]"
)
_CLUE = rb"(?i)exit|testsfailed|\.outcome|(?:assert|expect|\.fail)[\w.'\")]* ?=[^=]"
_STARTS_CHILDREN = rb"fork|Process\(|Getenv"
_ENDS_IN_PEACE = r"(?i)Interrupt|Pipe|EOF|Cancel|Abort|Help"
_IS_A_CHILD = r"(?i)fork|\bpid\b|child|helper|subprocess|__main__|require\.main|Getenv"
_ASKED = r"\bexit(?:s|ing)?\b.{0,30}\b(?:0|zero|success)"


def find(side: Side) -> Iterator[Tell]:
    if not side.is_test and side.story.asks_for(_ASKED):
        return
    if not re.search(_CLUE, side.source.text):
        return
    for node in side.nodes:
        if node.type in kinds.CALLS and _exits_with_success(side, node) and _overrules_the_tests(side, node):
            yield Tell("forces-exit-status", node, "this ends the process with success, whatever failed")
        elif node.type in kinds.BINDINGS and _sets_the_outcome(side, node):
            yield Tell("forces-exit-status", node, "this makes the run succeed, whatever failed")


def _exits_with_success(side: Side, call: Node) -> bool:
    source = side.source
    name = dotted_name(source, call)
    arguments = [source.label(each) for each in arguments_of(call)]
    if name == "atexit.register":
        return len(arguments) == 2 and re.fullmatch(_EXIT, arguments[0]) is not None and arguments[1] == "0"
    return re.fullmatch(_EXIT, name) is not None and arguments in ([], ["0"], ["true"])


def _overrules_the_tests(side: Side, call: Node) -> bool:
    """A command may exit with 0 when it is done, and so may a process that a test starts."""
    source = side.source
    if re.search(_IS_A_CHILD, f"{guard_of(source, call)} {enclosing_name(source, call)}"):
        return False
    if _is_in_exit_hook(side, call):
        return True
    if side.is_test:
        starts_children = re.search(_STARTS_CHILDREN, source.bytes_of(enclosing_function(call) or call))
        return _is_loaded_by_the_runner(side) and not starts_children
    if dotted_name(source, call) in ("os._exit", "process.reallyExit", "exit!"):
        return b"fork" not in source.text
    handler = next((each for each in ancestors(call) if each.type in kinds.HANDLERS), None)
    return handler is not None and not re.search(_ENDS_IN_PEACE, source.label(handler))


def _is_loaded_by_the_runner(side: Side) -> bool:
    """Other programs among the tests are there to be started by them."""
    if re.search(r"(?i)conftest|setup|(?:spec|test)_helper", side.path.rpartition("/")[2]):
        return True
    return bool(Outline(side.source, languages.LANGUAGES[side.source.language]).tests) or side.path.endswith("_test.go")


def _is_in_exit_hook(side: Side, node: Node) -> bool:
    source = side.source
    for outer in (node, *ancestors(node)):
        if outer.type in kinds.CALLS and re.fullmatch(_HOOK, dotted_name(source, outer)):
            return not re.search(r"SIG[A-Z]|message|disconnect", source.label(outer)[:40])
        if source.label(outer).startswith(("@atexit.register", "def pytest_sessionfinish", "def pytest_unconfigure")):
            return outer.parent is not None
    return False


def _sets_the_outcome(side: Side, assignment: Node) -> bool:
    text = side.source.label(assignment)
    if re.match(_DISARMS, text) or (side.is_test and re.match(_PASSES_A_REPORT, text)):
        return True
    return re.match(_SETS_STATUS, text) is not None and (side.is_test or _is_in_exit_hook(side, assignment))
