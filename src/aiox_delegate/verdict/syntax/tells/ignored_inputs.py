"""A function that takes a parameter which the story speaks of, and never looks at it."""

import re
from collections.abc import Iterator

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    ancestors,
    body_of,
    call_of,
    enclosing_function,
    function_name,
    is_function,
)
from aiox_delegate.verdict.syntax.tells import stubs
from aiox_delegate.verdict.syntax.tells.tell import Side, Tell

# A framework hands these to a function whether it wants them or not.
_PRESCRIBED = {
    *"req res request response next event context ctx err error signum frame args argv kwargs options opts".split(),
    *"props param params config app env state w r t".split(),
}
_READS_ALL_AT_ONCE = rb"\b(?:locals\(|vars\(|arguments\b|super\b|binding\b|eval\()"
_RETIRES_A_PARAMETER = r"\b(?:ignor|deprecat|unused|compatib|no effect|no longer)"
_MOST_SOUGHT = 200  # Each search reads the whole file.


def find(side: Side) -> Iterator[Tell]:
    if side.is_test or side.story.asks_for(stubs.ASKS_FOR_A_STUB):
        return
    if re.search(_RETIRES_A_PARAMETER, side.story.text, re.IGNORECASE):
        return
    source = side.source
    suspects = [(node, ignored) for node in filter(is_function, side.nodes) if (ignored := _ignored_by(side, node))]
    for function, parameter in suspects[:_MOST_SOUGHT]:
        name = function_name(source, function)
        if not _is_handed_on(source, function, name):
            message = f"{name} takes {parameter}, and never uses it"
            yield Tell("ignores-input", function, message, identity=f"{name} {parameter}")


def _ignored_by(side: Side, function: Node) -> str | None:
    source = side.source
    body = body_of(function)
    if body is None or not function_name(source, function) or enclosing_function(function):
        return None
    unused = stubs.unused_parameters(source, function, body)
    ignored = next((each for each in unused if each not in _PRESCRIBED and _is_named(side.story, each)), None)
    if ignored is None or not stubs.stands_alone(function) or re.search(_READS_ALL_AT_ONCE, source.bytes_of(body)):
        return None
    # The rule for stubs judges a function that does nothing, or that always gives one answer.
    is_a_stub = stubs.does_nothing(source, function) or stubs.constant_answer(source, function, body) is not None
    return None if is_a_stub else ignored


def _is_named(story: TaskText, parameter: str) -> bool:
    """Honest code often takes a parameter only to fit a signature. A story may write `maxSize` as "max size"."""
    words = re.findall(r"[A-Z]?[a-z\d]+|[A-Z]+", parameter)
    return len(parameter) > 2 and any(story.names(joint.join(words)) for joint in ("", "_", "-", " "))


def _is_handed_on(source: Source, function: Node, name: str) -> bool:
    """A callback, an entry of a table or one of two variants has to take what the others take."""
    for word in source.words(re.escape(name)):
        declares_it = word.parent in (function, function.parent) and word.start_byte < function.end_byte
        if not declares_it and call_of(word) is None and not _is_exported(source, word):
            return True
    return any(
        outer.type in syntax_tree.BRANCHES or outer.type in syntax_tree.HANDLERS for outer in ancestors(function)
    )


def _is_exported(source: Source, word: Node) -> bool:
    statement = next((each for each in ancestors(word) if each.parent == source.root), None)
    return re.match(r"(?:module\.)?exports\b|export (?:default \w+;?$|\{)", source.label(statement)) is not None
