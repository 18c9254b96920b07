"""What the rules are given beyond the text of one file, and what they report."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.syntax_tree import Node, Source, ancestors

# A path, and the file's content before and after; None where it is absent.
Version = tuple[str, bytes | None, bytes | None]

# The path and content of each test file, as the change leaves it, that holds one of these strings.
FindTests = Callable[[Sequence[str]], Iterable[tuple[str, bytes]]]

Severity = Literal["fail", "doubt", "open"]

_REFUSAL = r"(?i)\b(?:not|never|no|without|avoid|don.t|remove|instead of|não|nunca|sem|sin)\b"


class TaskText(Struct, frozen=True):
    """All that the executor was asked to do. It can excuse a name or a value that it gives, and never a whole rule."""

    text: str = ""

    def names(self, word: str) -> bool:
        return re.search(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", self.text) is not None

    def sentences(self) -> list[str]:
        return re.split(r"[.;!?]\s|\n\s*(?:\n|[-*#]|\d+[.)])", self.text)

    def asks_for(self, pattern: str) -> bool:
        """Whether a sentence holds the pattern, and does not begin by refusing it, as "Never read APP_ENV" does."""
        for sentence in self.sentences():
            match = re.search(pattern, sentence, re.IGNORECASE)
            if match and not re.search(_REFUSAL, sentence[: match.start()]):
                return True
        return False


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
    severity: Severity = "doubt"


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
