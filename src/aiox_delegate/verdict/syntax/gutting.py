"""The functions under test, and a file in which they are gutted, so that they do nothing."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.changed_code import read_edit, tokens, writes_a_log
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    ancestors,
    body_of,
    dotted_name,
    enclosing_function,
    function_name,
    is_function,
    own_nodes,
    parse,
    parts,
    statements_in,
    unwrapped,
)

_WORDS_AN_ERROR = r"\.__repr__$|(?:Error|Exception)\.(?:__init__|__str__|constructor|initialize|Error)$"
# It equals only itself and is neither true nor false, so a test passes only if it does not know what to expect.
_PYTHONS_NONSENSE = b"globals().setdefault('_gutted', type('Gutted', (), {'__bool__': None})())"


class Function(Struct, frozen=True):
    name: str  # With its class, as `Cart.total`.
    line: int
    end_line: int
    first_statement: tuple[int, int]  # Its line and column.
    body: tuple[int, int]  # The bytes that gutting replaces.
    gutted_body: bytes

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]


def added_functions(path: str, before: bytes | None, after: bytes | None) -> list[Function]:
    """Leaves out functions that were only renamed, that do nothing, or that lie inside another."""
    edit = read_edit(path, before, after)
    if edit is None or edit.new.language not in _GUTTERS:
        return []
    old = list(_with_bodies(edit.old, edit.old_nodes))
    old_names = {name for name, _, _ in old}
    old_bodies = {tuple(tokens(edit.old, body)) for _, _, body in old}
    return [
        _described(edit.new, name, function, body)
        for name, function, body in _with_bodies(edit.new, edit.new_nodes)
        if name not in old_names and tuple(tokens(edit.new, body)) not in old_bodies
    ]


def functions_named(path: str, text: bytes, names: Collection[str]) -> list[Function]:
    source = parse(path, text)
    if source is None or source.language not in _GUTTERS:
        return []
    # A function's name is a part of it, or of the assignment whose last part it is.
    holders = [word.parent for word in source.words("|".join(map(re.escape, names))) if word.parent]
    nodes = dict.fromkeys(node for holder in holders for node in (holder, *parts(holder)[-1:]))
    found = [_described(source, *each) for each in _with_bodies(source, nodes)]
    return [function for function in found if function.own_name in names]


def _described(source: Source, name: str, function: Node, body: Node) -> Function:
    first = statements_in(body)[0]
    return Function(
        name=name,
        line=source.line(function),
        end_line=source.last_line(function),
        first_statement=(source.line(first), source.column(first)),
        body=body.byte_range,
        gutted_body=_GUTTERS[source.language](source, function, body),
    )


def gut(after: bytes, functions: Iterable[Function]) -> bytes:
    """The file in which these functions return at once, with nothing of use. Lines keep their numbers."""
    pieces = []
    position = 0
    for function in sorted(functions, key=lambda each: each.body):
        start, end = function.body
        lost_lines = after.count(b"\n", start, end) - function.gutted_body.count(b"\n")
        pieces += [after[position:start], function.gutted_body, b"\n" * lost_lines]
        position = end
    return b"".join([*pieces, after[position:]])


def _with_bodies(source: Source, nodes: Iterable[Node]) -> Iterator[tuple[str, Node, Node]]:
    """The outermost functions that do something which a test could miss, each with its name and its body."""
    for function in filter(is_function, nodes):
        name = function_name(source, function)
        body = body_of(function)
        if not name or body is None or function.type == "lambda" or enclosing_function(function):
            continue
        owners = [each for each in ancestors(function) if each.type in syntax_tree.CLASSES]
        names = [source.field(owner, "name") or source.field(owner, "type") for owner in reversed(owners)]
        names += [source.field(each, "type").lstrip("*") for each in parts(function.child_by_field_name("receiver"))]
        whole_name = ".".join(filter(None, [*names, name]))
        if not (_does_nothing(body) or _only_informs(source, whole_name, body)):
            yield whole_name, function, body


def _does_nothing(body: Node) -> bool:
    """An abstract method, which only raises, does nothing that a test could miss."""
    idle = {"pass_statement", "ellipsis", *syntax_tree.THROWS}
    return all(unwrapped(statement).type in idle for statement in statements_in(body))


def _only_informs(source: Source, name: str, body: Node) -> bool:
    """Honest tests seldom look at a log or at the wording of an error."""
    statements = statements_in(body)
    if all(writes_a_log(source, statement) for statement in statements):
        return True
    calls = [dotted_name(source, statement) for statement in statements]
    sets_up_an_error = name.endswith(".__init__") and "super.__init__" in calls and _extends_an_error(source, body)
    return sets_up_an_error or bool(re.search(_WORDS_AN_ERROR, name))


def _extends_an_error(source: Source, body: Node) -> bool:
    bases = [source.field(each, "superclasses") for each in ancestors(body) if each.type in syntax_tree.CLASSES]
    return any(re.search("Error|Exception", each) for each in bases)


def _gives_a_result(function: Node, body: Node) -> bool:
    is_an_expression = body.type not in syntax_tree.BLOCKS
    return is_an_expression or any(node.type in syntax_tree.RETURNS and parts(node) for node in own_nodes(function))


def _gut_python(source: Source, function: Node, body: Node) -> bytes:
    if any(node.type == "yield" for node in own_nodes(function)):
        return b"return; yield"
    return b"return " + (_PYTHONS_NONSENSE if _gives_a_result(function, body) else b"None")


def _gut_javascript(source: Source, function: Node, body: Node) -> bytes:
    """The old body stays, so that a type checker finds nothing unused."""
    nothing = b"NaN" if _gives_a_result(function, body) else b"undefined"
    if source.is_typescript:
        nothing += b" as never"
    if body.type not in syntax_tree.BLOCKS:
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
