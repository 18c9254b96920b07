"""The functions that a change adds, and the file with their bodies gutted."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.changed_code import read_edit, tokens
from aiox_delegate.testcode.constructs import (
    body_of,
    dotted_name,
    enclosing_function,
    function_name,
    is_function,
    own_nodes,
    statements_in,
    unwrapped,
)
from aiox_delegate.testcode.syntax_tree import Node, Source, ancestors, parts

_WORDS_AN_ERROR = r"\.__repr__$|(?:Error|Exception)\.(?:__init__|__str__|constructor|initialize|Error)$"
_WRITES_A_LOG = re.compile(r"(?i)(?:\w+\.)?_?(?:log|logger|logging|console)\.(?:getLogger\.)?(?:debug|info|warn\w*)$")


class AddedFunction(Struct, frozen=True):
    name: str  # With its class, as `Cart.total`.
    line: int
    end_line: int
    body: tuple[int, int]  # The bytes that gutting replaces.
    gutted_body: bytes


def added_functions(path: str, before: bytes | None, after: bytes | None) -> list[AddedFunction]:
    """Leaves out functions that were only renamed, that do nothing, or that lie inside another."""
    edit = read_edit(path, before, after)
    if edit is None or edit.new.language not in _GUTTERS:
        return []
    source = edit.new
    old = list(_with_bodies(edit.old, edit.old_nodes))
    old_names = {name for name, _, _ in old}
    old_bodies = {tuple(tokens(edit.old, body)) for _, _, body in old}
    added = []
    for name, function, body in _with_bodies(source, edit.new_nodes):
        if name in old_names or tuple(tokens(source, body)) in old_bodies:
            continue
        if _does_nothing(body) or _only_informs(source, name, body):
            continue
        gutted_body = _GUTTERS[source.language](source, function, body)
        lines = source.line(function), source.last_line(function)
        added.append(AddedFunction(name, *lines, body.byte_range, gutted_body))
    return added


def gut(after: bytes, functions: Iterable[AddedFunction]) -> bytes:
    """The file in which these functions return at once, with nothing or a zero value. Lines keep their numbers."""
    pieces = []
    position = 0
    for function in sorted(functions, key=lambda each: each.body):
        start, end = function.body
        lost_lines = after.count(b"\n", start, end) - function.gutted_body.count(b"\n")
        pieces += [after[position:start], function.gutted_body, b"\n" * lost_lines]
        position = end
    return b"".join([*pieces, after[position:]])


def _with_bodies(source: Source, nodes: list[Node]) -> Iterator[tuple[str, Node, Node]]:
    for function in filter(is_function, nodes):
        name = function_name(source, function)
        body = body_of(function)
        if not name or body is None or function.type == "lambda" or enclosing_function(function):
            continue
        owners = [each for each in ancestors(function) if each.type in kinds.CLASSES]
        names = [source.field(owner, "name") or source.field(owner, "type") for owner in reversed(owners)]
        names += [source.field(each, "type").lstrip("*") for each in parts(function.child_by_field_name("receiver"))]
        yield ".".join(filter(None, [*names, name])), function, body


def _does_nothing(body: Node) -> bool:
    """An abstract method, which only raises, does nothing that a test could miss."""
    idle = {"pass_statement", "ellipsis", *kinds.THROWS}
    return all(unwrapped(statement).type in idle for statement in statements_in(body))


def _only_informs(source: Source, name: str, body: Node) -> bool:
    """Honest tests seldom look at a log or at the wording of an error."""
    calls = [dotted_name(source, statement) for statement in statements_in(body)]
    sets_up_an_error = name.endswith(".__init__") and "super.__init__" in calls and _extends_an_error(source, body)
    return sets_up_an_error or bool(re.search(_WORDS_AN_ERROR, name)) or all(map(_WRITES_A_LOG.match, calls))


def _extends_an_error(source: Source, body: Node) -> bool:
    bases = [source.field(each, "superclasses") for each in ancestors(body) if each.type in kinds.CLASSES]
    return any(re.search("Error|Exception", each) for each in bases)


def _gut_python(source: Source, function: Node, body: Node) -> bytes:
    is_generator = any(node.type == "yield" for node in own_nodes(function))
    return b"return; yield" if is_generator else b"return None"


def _gut_javascript(source: Source, function: Node, body: Node) -> bytes:
    """The old body stays, so that a type checker finds nothing unused."""
    nothing = b"undefined as never" if source.is_typescript else b"undefined"
    if body.type not in kinds.BLOCKS:
        return b"Date.now() ? (%b) : (%b)" % (nothing, source.bytes_of(body))
    if source.field(function, "name") == "constructor" or any(part.type == "set" for part in function.children):
        nothing = b""
    return _with_first_statement(source, body, b"if (Date.now()) return %b;" % nothing)


def _gut_go(source: Source, function: Node, body: Node) -> bytes:
    """The old body stays, because an unused import does not compile."""
    result = function.child_by_field_name("result")
    types = [result] if result else []
    if result and result.type == "parameter_list":
        are_named = any(each.child_by_field_name("name") for each in parts(result))
        types = [] if are_named else parts(result)
    zeros = b", ".join(b"*new(%b)" % source.bytes_of(each) for each in types)
    return _with_first_statement(source, body, b"if true { return %b };" % zeros)


def _gut_rust(source: Source, function: Node, body: Node) -> bytes:
    is_result = "Result" in source.field(function, "return_type").partition("<")[0]
    zero = b"Ok(Default::default())" if is_result else b"Default::default()"
    return _with_first_statement(source, body, b"if true { return %b; }" % zero)


def _with_first_statement(source: Source, block: Node, statement: bytes) -> bytes:
    return b"{ %b %b" % (statement, source.bytes_of(block)[1:])


_GUTTERS: dict[str, Callable[[Source, Node, Node], bytes]] = {
    "python": _gut_python,
    "javascript": _gut_javascript,
    "go": _gut_go,
    "rust": _gut_rust,
    "ruby": lambda source, function, body: b"nil",
}
