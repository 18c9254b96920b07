"""Tests of RSpec, Minitest, test-unit and Rails."""

import re
from collections.abc import Iterator

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.outline import (
    FOCUSED,
    SKIPPED,
    Block,
    Kind,
    Reach,
    skip_at,
    skipped_if,
    skipped_unless,
)
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    arguments_of,
    body_of,
    call_of,
    enclosing_function,
    string_value,
)

ASSERTION = r"(?:^|\.)(?:(?:assert|refute|must_|wont_|should|verify|check_)\w*|expect|is_expected|flunk)(?:\.|$)"

_TESTS = {"it", "specify", "example", "scenario", "test", "should", "its"}
_GROUPS = {"describe", "context", "feature", "shared_examples", "shared_examples_for", "shared_context"}
_BORROWING = {"it_behaves_like", "include_examples", "it_should_behave_like"}  # Each stands for the tests it brings in.
_SKIPPING = {"xit", "xspecify", "xexample", "xscenario", "skip", "pending", "xdescribe", "xcontext", "xfeature"}
_FOCUSING = {"fit", "fspecify", "fexample", "focus", "fdescribe", "fcontext"}


def blocks(source: Source) -> Iterator[Block]:
    for keyword in source.words("def|class|module"):
        definition = keyword.parent
        name = source.field(definition, "name") if definition else ""
        if definition is None or name in ("", "setup"):
            continue
        kind = Kind.TEST if definition.type == "method" and name.startswith("test_") else Kind.HELPER
        kind = Kind.GROUP if definition.type in syntax_tree.CLASSES else kind
        yield Block(kind=kind, name=name, node=definition, body=body_of(definition))
    for word in source.words("|".join(sorted(_TESTS | _GROUPS | _BORROWING | _SKIPPING | _FOCUSING))):
        call = call_of(word)
        if call is not None and source.field(call, "receiver") in ("", "RSpec"):
            yield from _declared_by(source, source.label(word), call)


def _declared_by(source: Source, word: str, call: Node) -> Iterator[Block]:
    arguments = arguments_of(call)
    block = call.child_by_field_name("block")
    title = arguments[0] if arguments else None
    is_pending = block is None and word in ("it", "specify", "xit") and title is not None and title.type == "string"
    if block is None and not is_pending and word not in _BORROWING:
        return
    marks = {mark for argument in arguments[1:] for mark in _metadata_marks(source, argument)}
    if is_pending or word in _SKIPPING:
        marks.add(SKIPPED)
    if word in _FOCUSING:
        marks.add(FOCUSED)
    name = string_value(source, title) if title and title.type in syntax_tree.STRINGS else source.label(title)
    kind = Kind.GROUP if word in _GROUPS or word[1:] in _GROUPS else Kind.TEST
    yield Block(kind=kind, name=name or "(anonymous)", node=call, body=block or title, marks=frozenset(marks))


def _metadata_marks(source: Source, argument: Node) -> Iterator[str]:
    key = (source.field(argument, "key") or source.label(argument)).strip(":")
    value = argument.child_by_field_name("value")
    if key == "focus" and source.label(value) != "false":
        yield FOCUSED
    elif key in ("skip", "pending") and (value is None or value.type in syntax_tree.STRINGS):
        yield SKIPPED
    elif key in ("skip", "pending", "unless") and source.label(value) not in ("false", "nil"):
        yield skipped_if(source.label(value))
    elif key == "if":
        yield skipped_unless(source.label(value))


def skips(source: Source) -> Iterator[tuple[Node, str]]:
    for word in source.words("skip|pending|omit|pend"):
        statement = call_of(word) or word
        holder = statement.parent
        if holder is None or statement.child_by_field_name("receiver") or statement.child_by_field_name("block"):
            continue
        stands_alone = holder.type in syntax_tree.BLOCKS or holder.child_by_field_name("body") == statement
        if stands_alone and (enclosing_function(statement) or holder.type == "block_body"):
            yield skip_at(source, statement)


def reach(path: str) -> Reach:
    return Reach.ALL if re.search(r"(?:_(?:spec|test)|(?:^|/)(?:test|spec|tc)_[^/]*)\.rb$", path) else Reach.NONE
