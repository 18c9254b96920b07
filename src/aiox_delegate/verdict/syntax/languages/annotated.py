"""What Java, Kotlin and C# share: a test is an annotated method of a class."""

import re
from collections.abc import Iterator

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.syntax_tree import Node, Source, child, parts, walk


class Annotation(Struct, frozen=True):
    name: str  # Without its package.
    arguments: str
    node: Node


class AnnotatedMethod(Struct, frozen=True):
    """A class or a method."""

    node: Node
    name: str
    annotations: list[Annotation]
    modifiers: set[str]

    @property
    def is_class(self) -> bool:
        return self.node.type in syntax_tree.CLASSES

    @property
    def annotation_names(self) -> set[str]:
        return {annotation.name for annotation in self.annotations}


def members(source: Source) -> Iterator[AnnotatedMethod]:
    for node in walk(source.root, stop_at=lambda each: each.type in syntax_tree.NAMED_FUNCTIONS):
        if node.type in syntax_tree.CLASSES or node.type in syntax_tree.NAMED_FUNCTIONS:
            yield member_at(source, node)


def member_at(source: Source, node: Node) -> AnnotatedMethod:
    listed = child(node, {"modifiers"})
    heading = listed.children if listed else [each for each in parts(node) if each.type == "modifier"]
    for attributes in parts(node):
        if attributes.type == "attribute_list":
            heading += parts(attributes)
    annotations = []
    modifiers = {"interface"} if node.type == "interface_declaration" else set()
    for each in heading:
        if each.type in ("annotation", "marker_annotation", "attribute"):
            name, _, arguments = source.label(each).partition("(")
            annotations.append(Annotation(re.split(r"[@.:]", name)[-1].strip(), arguments.removesuffix(")"), each))
        else:
            modifiers.add(source.label(each))
    return AnnotatedMethod(node, source.field(node, "name").strip("`"), annotations, modifiers)
