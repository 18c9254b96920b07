"""The rows of the tables that drive parametrised tests."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.constructs import arguments_of, bound_value, call_of, dotted_name, unwrapped
from aiox_delegate.testcode.syntax_tree import Node, Source, ancestors, child, parts

_ITERATING = "forEach|each|each_pair|each_with_index|for|foreach|parametrize|expand|params"
_BUILDERS = r"(?:^|\.)(?:listOf|arrayOf|mapOf|setOf|asList|of|vec)$"
_ADAPTERS = r"(?:^|\.)(?:items|entries|values|iter|into_iter|enumerate)$"


def table_rows(source: Source) -> list[Node]:
    """The rows of each literal that is looped over or given to a test as its cases, in reading order."""
    tables = set()
    names = set()
    for word in source.words(_ITERATING):
        iterated = _iterated_at(source, word)
        if iterated is not None and iterated.type in kinds.NAMES:
            names.add(source.label(iterated))
        elif iterated is not None:
            tables.add(iterated)
    tables.update(_values_bound_to(source, names))
    for call in filter(None, map(call_of, source.words("of|asList"))):  # JUnit's method sources.
        if re.search(r"^\w+\.\w+\( ?(?:[Aa]rguments|new Object)", source.label(call)):
            tables.add(call)
    rows = [row for table in tables for row in _rows_of(source, table)]
    return sorted(rows, key=lambda row: row.start_byte)


def _iterated_at(source: Source, word: Node) -> Node | None:
    holder = word.parent
    call = call_of(word) if word.is_named else None
    if holder is None:
        return None
    if call is not None:
        iterated = _iterated_by_call(source, word, call)
    elif holder.type in kinds.LOOPS:
        loop = child(holder, {"range_clause"}) or holder
        iterated = loop.child_by_field_name("right") or loop.child_by_field_name("value")
        if iterated is None and source.language == "kotlin":
            iterated = next(iter(parts(loop)[1:]), None)
    else:
        iterated = holder.child_by_field_name("value") if holder.type == "keyword_argument" else None
    return _without_adapters(source, iterated) if iterated else None


def _iterated_by_call(source: Source, word: Node, call: Node) -> Node | None:
    arguments = arguments_of(call)
    name = source.label(word)
    if name == "parametrize":
        return next(iter(arguments[1:]), None)
    if source.language == "ruby":
        return call.child_by_field_name("receiver")
    if name == "forEach":
        return call.child_by_field_name("object") or next(iter(parts(parts(call)[0])), None)
    return arguments[0] if arguments else call.child_by_field_name("arguments")


def _without_adapters(source: Source, node: Node) -> Node:
    """`CASES.items()`, `enumerate(CASES)` and `&CASES` all go through `CASES`."""
    node = unwrapped(node)
    if node.type in ("reference_expression", "as_expression", "satisfies_expression") and parts(node):
        return unwrapped(parts(node)[0])
    if node.type in kinds.CALLS and re.search(_ADAPTERS, dotted_name(source, node)):
        return next(iter(arguments_of(node) or parts(parts(node)[0])), node)
    return node


def _values_bound_to(source: Source, names: set[str]) -> Iterator[Node]:
    if not names:
        return
    for word in source.words(r"[A-Za-z_]\w*+(?=[ \t]*+(?::[^=\n]{0,200}+)?=)"):
        if source.label(word) not in names:
            continue
        outer = next(
            (each for each in ancestors(word) if each.type not in ("expression_list", "variable_declaration")), None
        )
        bound = bound_value(source, outer) if outer and outer.type in kinds.BINDINGS else None
        if bound is not None:
            yield _without_adapters(source, bound[1])


def _rows_of(source: Source, table: Node) -> list[Node]:
    if table.type == "template_string":  # Jest's table in a template: its cells are counted.
        return [part for part in parts(table) if part.type in kinds.INTERPOLATIONS]
    if table.type in kinds.CALLS and re.search(_BUILDERS, dotted_name(source, table)):
        return arguments_of(table)
    if table.type in kinds.COLLECTIONS or table.type == "expression_list":
        return parts(table)
    if table.type == "composite_literal" or table.type.endswith("array_creation_expression"):
        return parts(child(table, kinds.COLLECTIONS))
    return []
