"""The names that a change removes from the code. A test that used one may rightly go with it."""

import re
from collections.abc import Iterable

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.changed_code import read_edit
from aiox_delegate.testcode.constructs import enclosing_function
from aiox_delegate.testcode.context import Version
from aiox_delegate.testcode.syntax_tree import Node, Source, parts

_DECLARATIONS = kinds.NAMED_FUNCTIONS | kinds.CLASSES
_DECLARATIONS |= {"struct_item", "enum_item", "enum_variant", "type_spec", "field_declaration", "property_signature"}
_DECLARATIONS |= {"default_parameter", "typed_default_parameter", "keyword_parameter", "type_alias_declaration"}


def removed_names(code: Iterable[Version]) -> set[str]:
    """What was declared before, as a function, class, field, option or constant, and is now declared nowhere."""
    removed: set[str] = set()
    remaining: set[str] = set()
    for path, before, after in code:
        edit = read_edit(path, before, after)
        if edit is not None:
            removed |= _declared(edit.old, edit.old_nodes)
            remaining |= _declared(edit.new, edit.new_nodes)
    return removed - remaining


def _declared(source: Source, nodes: list[Node]) -> set[str]:
    names = set()
    for node in nodes:
        if node.type in _DECLARATIONS:
            names.add(source.field(node, "name"))
        elif node.type in kinds.BINDINGS and parts(node) and enclosing_function(node) is None:
            names.add(source.field(node, "name") or source.label(parts(node)[0]))
    return {name.rstrip("?!=") for name in names if re.fullmatch(r"\w{2,}[?!=]?", name)}
