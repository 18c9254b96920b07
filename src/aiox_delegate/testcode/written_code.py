"""The functions that a change adds or edits, as far as its tests are judged by them."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.testcode import file_roles
from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.changed_code import read_edit
from aiox_delegate.testcode.constructs import (
    dotted_name,
    function_name,
    is_function,
    own_nodes,
    parameter_names,
    unwrapped,
)
from aiox_delegate.testcode.context import Version
from aiox_delegate.testcode.syntax_tree import Node, Source, parts, walk

_MAKES_A_VALUE = r"(?:to|as|make|build|create|format|render|serialize)(?:$|[A-Z_])"
_BUILDS = (
    r"\.(?:join|replace|replaceAll|slice|format|strip|trim|lower|toLowerCase)$"
    r"|^(?:sum|round|int|str|String|Math\.\w+)$"
)
_VARIES = re.compile(rb"(?i)\b(?:now|utcnow|today|time|monotonic|perf_counter|getpid)\(|\b(?:u?rand|uuid|secrets\.)")
_ANSWERS_YES_OR_NO = r"^(?:is|has|can|should)(?:$|[A-Z_])|[mM]atch|[vV]alid|[eE]qual"
_SAYS_YES_OR_NO = r"[=!]=| [<>]=? |\b(?:not|is|in|[Tt]rue|[Ff]alse|None|null)\b|^!|\.(?:test|includes|some|every)\("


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
        is_unpredictable=_VARIES.search(source.bytes_of(function)) is not None,
        parameters=tuple(parameter_names(source, function)),
    )


def _own_name(source: Source, function: Node) -> str:
    return function_name(source, function).rpartition(".")[2]


def _gives_a_value(source: Source, function: Node, name: str) -> bool:
    if re.match(_MAKES_A_VALUE, name):
        return True
    results = [parts(node)[0] for node in own_nodes(function) if node.type in kinds.RETURNS and parts(node)]
    if re.search(_ANSWERS_YES_OR_NO, name) or not results:
        return False
    if any(re.search(_SAYS_YES_OR_NO, source.label(_first_choice(each))) for each in results):
        return False
    # What goes into a call or an index, as in `table.get(key.lower())`, says nothing of what comes out.
    results = [result for result in results if not _is_an_input(result)]
    outside = (node for result in results for node in walk(result, stop_at=_is_an_input))
    return any(_is_built(source, node) for node in outside)


def _is_an_input(node: Node) -> bool:
    return node.type in kinds.ARGUMENTS or "subscript" in node.type


def _first_choice(result: Node) -> Node:
    """In `a if b else c`, the condition says nothing about the kind of result."""
    result = unwrapped(result)
    if result.type in ("conditional_expression", "ternary_expression"):
        return result.child_by_field_name("consequence") or parts(result)[0]
    return result


def _is_built(source: Source, node: Node) -> bool:
    """Whether it is arithmetic, or makes a string."""
    if node.type in kinds.CALLS:
        return re.search(_BUILDS, dotted_name(source, node)) is not None
    return node.type in kinds.INTERPOLATIONS or source.field(node, "operator") in ("+", "-", "*", "/", "//")
