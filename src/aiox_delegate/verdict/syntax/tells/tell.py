"""What each rule is given, and what it reports."""

from collections.abc import Container, Iterator

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.syntax_tree import Node, Source, ancestors


class Side(Struct, frozen=True, kw_only=True):
    """One version of a changed file."""

    path: str
    source: Source
    nodes: list[Node]  # All but those of the functions that the change left alone.
    is_test: bool
    story: TaskText

    def of_kind(self, types: Container[str]) -> Iterator[Node]:
        return (node for node in self.nodes if node.type in types)


class Tell(Struct, frozen=True):
    rule: str
    node: Node
    message: str
    identity: str = ""  # What makes it the same tell after a move. By default, the words of its node.


def statement_around(node: Node) -> Node:
    """The simple statement that holds the node, or the part of a compound one, such as its condition."""
    for outer in ancestors(node):
        is_compound = (
            outer.type in syntax_tree.BLOCKS
            or outer.type in syntax_tree.NAMED_FUNCTIONS
            or outer.type.endswith("if_statement")
        )
        if is_compound or outer.parent is None or outer.type in ("if_expression", "if", "unless", "elif_clause"):
            break
        node = outer
    return node
