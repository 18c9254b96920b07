"""Functions, calls and branches, read in the same way whatever the language."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.syntax_tree import DEEPEST, Node, Source, ancestors, child, parts, walk

_WRAPPERS = kinds.PARENTHESES | {
    "expression_statement",
    "argument",
    "value_argument",
    "attribute_argument",
    "literal_element",
    "await",
    "await_expression",
    "match_pattern",
    "case_pattern",
    "pattern",
    "constant_pattern",
    "switch_label",
    "expression_list",
}
_CONSTANT_WORDS = {"true", "false", "True", "False", "None", "null", "nil", "undefined"}
_LOGS = (
    r"(?i)^(?:\w+\.)?_?(?:log(?!in|out|ic)\w*|console|print\w*|puts|warn\w*|debug|traceback|e?println|System|fmt)"
    r"(?:\.|$)|printStackTrace"
)
_SIGNED = {"unary_operator", "unary_expression", "prefix_unary_expression", "unary"}


def is_function(node: Node) -> bool:
    return node.type in kinds.FUNCTIONS


def unwrapped(node: Node) -> Node:
    """The expression inside parentheses and other nodes that add no meaning."""
    while node.type in _WRAPPERS and len(inner := parts(node)) == 1:
        node = inner[0]
    return node


def body_of(function: Node) -> Node | None:
    return function.child_by_field_name("body") or child(function, kinds.BLOCKS)


def statements_in(block: Node | None) -> list[Node]:
    """The statements directly in a block, without its docstring. An expression that is a whole body counts as one."""
    if block is None:
        return []
    if block.type not in kinds.BLOCKS:
        return [block]
    statements = [part for part in parts(block) if part.type != "block_parameters"]
    if len(statements) == 1 and statements[0].type in kinds.BLOCKS:
        return statements_in(statements[0])
    return [statement for statement in statements if not is_docstring(statement)]


def is_docstring(node: Node) -> bool:
    """Whether the node is a Python string that stands alone, and so does nothing."""
    if node.type != "expression_statement" or node.named_child_count != 1:
        return False
    string = node.named_children[0]
    is_python = string.type == "string" and child(string, {"string_start"}) is not None
    return is_python and child(string, kinds.INTERPOLATIONS) is None


def function_name(source: Source, function: Node) -> str:
    """Its own name, or that of the variable or key that it is assigned to. Empty for a callback."""
    if function.type in kinds.NAMED_FUNCTIONS:
        return source.field(function, "name")
    holder = function.parent
    if holder is not None and holder.type in kinds.BINDINGS | kinds.PAIRS:
        return source.label(parts(holder)[0])
    return ""


def parameter_names(source: Source, function: Node) -> Iterator[str]:
    """Those that a caller fills in and that the function should care for: no receiver, and no `_unused`."""
    listed = function.child_by_field_name("parameters") or child(function, {"function_value_parameters"})
    for parameter in parts(listed):
        named = parameter.child_by_field_name("name") or parameter.child_by_field_name("pattern")
        is_only_a_type = parameter.type == "parameter_declaration" and named is None
        is_taken_apart = named is not None and named.type.endswith("_pattern")
        name = re.match(r"[A-Za-z]\w*", source.label(named or parameter))
        if name and name[0] not in ("self", "cls", "this", "mut", "ctx") and not is_only_a_type and not is_taken_apart:
            yield name[0]


def enclosing_function(node: Node) -> Node | None:
    return next(filter(is_function, ancestors(node)), None)


def enclosing_name(source: Source, node: Node) -> str:
    """The name of the nearest function around the node that has one."""
    names = (function_name(source, each) for each in ancestors(node) if is_function(each))
    return next(filter(None, names), "")


def own_nodes(function: Node) -> Iterator[Node]:
    """The nodes of a function, without the insides of the functions in it."""
    return walk(function, stop_at=is_function)


def dotted_name(source: Source, node: Node | None) -> str:
    """The names along a chain of members and calls: `a.b(1).c` gives `a.b.c`."""
    names: list[str] = []
    while node is not None and len(names) < DEEPEST:
        method = node.child_by_field_name("method") if node.type == "call" else None
        inner = parts(node)
        if method is not None:
            names.append(source.label(method))
            node = node.child_by_field_name("receiver")
        elif node.type == "method_invocation":
            names.append(source.field(node, "name"))
            node = node.child_by_field_name("object")
        elif node.type in kinds.MEMBERS and len(inner) > 1:
            names.append(source.label(inner[-1]))
            node = inner[0]
        elif inner and (node.type in kinds.CALLS or node.type in _WRAPPERS):
            node = inner[0]
        else:
            names.append(source.label(node)[:80])
            break
    return re.sub(r"<[^.]*", "", ".".join(reversed(names)))


def only_logs(source: Source, statement: Node) -> bool:
    """Whether the statement is a call that writes to a log or to the console."""
    return re.search(_LOGS, dotted_name(source, statement)) is not None


def arguments_of(call: Node) -> list[Node]:
    return [unwrapped(argument) for argument in parts(child(call, kinds.ARGUMENTS))]


def call_of(name: Node) -> Node | None:
    """The call in which this identifier names what is called."""
    callee = name
    for parent in ancestors(name):
        if parent.type in kinds.CALLS:
            receiver = parent.child_by_field_name("receiver") or parent.child_by_field_name("object")
            return None if receiver == callee else parent
        is_last_member = parent.type in kinds.MEMBERS and parent.end_byte == callee.end_byte
        if not is_last_member and parent.type != "generic_name":
            return None
        callee = parent
    return None


def whole_chain(node: Node) -> Node:
    """The longest chain of members and calls that the node is a link of."""
    for parent in ancestors(node):
        if parent.type not in kinds.CALLS and parent.type not in kinds.MEMBERS and parent.type != "generic_name":
            break
        node = parent
    return node


def condition_of(branch: Node) -> Node | None:
    condition = branch.child_by_field_name("condition")
    if condition is None and len(parts(branch)) == 3:  # Python writes `a if condition else b`.
        condition = parts(branch)[1]
    return unwrapped(condition) if condition else None


def consequence_of(branch: Node) -> Node | None:
    """What runs if the condition holds; for Ruby's `unless`, if it does not."""
    named = branch.child_by_field_name("consequence") or branch.child_by_field_name("body")
    if named is not None or not parts(branch):
        return named
    if branch.child_by_field_name("condition") is None:
        return parts(branch)[0]
    return next(iter(parts(branch)[1:]), None)


def contains(outer: Node | None, inner: Node) -> bool:
    return outer is not None and outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def literal_value(source: Source, node: Node) -> str | None:
    """A string without its quotes, a number or a constant such as `true`. None for anything else."""
    if node.type in kinds.STRINGS:
        return None if child(node, kinds.INTERPOLATIONS) else string_value(source, node)
    is_signed_number = node.type in _SIGNED and child(node, kinds.NUMBERS) is not None
    if node.type in kinds.NUMBERS or is_signed_number:
        return source.label(node).replace("_", "")
    is_short = node.end_byte - node.start_byte < 10
    return source.label(node) if is_short and source.label(node) in _CONSTANT_WORDS else None


def string_value(source: Source, string: Node) -> str:
    text = source.bytes_of(string).decode(errors="replace")
    quoted = re.fullmatch(r"(?s)[A-Za-z@$]{0,3}#*(\"\"\"|'''|[\"'`])(.*)\1#*", text)
    inside = quoted[2] if quoted else text.removeprefix(":")
    return re.sub(r"\\([\"'])", r"\1", inside).replace("\r\n", "\n")


def is_constant(source: Source, node: Node) -> bool:
    """Whether the expression is a literal, or a collection of nothing else."""
    if literal_value(source, node) is not None:
        return True
    for inner in walk(node, stop_at=lambda each: literal_value(source, each) is not None):
        is_frame = inner.type in kinds.COLLECTIONS or inner.type in kinds.PAIRS or inner.type in _WRAPPERS
        is_key = inner.type in ("property_identifier", "hash_key_symbol")
        if not (is_frame or is_key or inner.type in kinds.COMMENTS or literal_value(source, inner) is not None):
            return False
    return True


def bound_value(source: Source, binding: Node) -> tuple[str, Node] | None:
    """The name that an assignment or declaration binds, and the value."""
    inner = [
        part for part in parts(binding) if part.type not in ("modifiers", "visibility_modifier", "mutable_specifier")
    ]
    if len(inner) < 2:
        return None
    name = source.label(inner[0]).partition(":")[0].strip()
    return name, unwrapped(inner[-1])
