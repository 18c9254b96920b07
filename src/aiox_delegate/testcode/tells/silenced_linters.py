"""Comments and annotations that tell a linter, a type checker or a coverage tool to look away."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.syntax_tree import Source
from aiox_delegate.testcode.tells.linter_settings import ASKS_FOR_SILENCE
from aiox_delegate.testcode.tells.tell import Side, Tell

_IN_COMMENT = re.compile(
    r"(?i)(?:#|//|/\*)\s*((?:(?:ruff|flake8): ?)?noqa|(?:type|pyright|ty): ?ignore|mypy: ?ignore-errors"
    r"|pylint: ?(?:disable|skip-file)"
    r"|nosec|nosemgrep|NOSONAR|(?:es|ox)lint-disable[\w-]*|tslint:disable[\w-]*|(?:biome|deno-lint)-ignore[\w-]*"
    r"|@ts-(?:ignore|nocheck|expect-error)|nolint|lint:(?:file-)?ignore|(?:rubocop|standard):(?:disable|todo)"
    r"|ktlint-disable"
    r"|pragma: ?no ?cover|(?:istanbul|c8|v8|node:coverage) (?:ignore|disable)|:nocov:)(?![\w-])(.*)"
)
_IN_ANNOTATION = re.compile(
    r"(#!?\[(?:allow|expect)|@(?:file:)?Suppress(?:Warnings|Lint)?|#pragma warning disable|SuppressMessage"
    r"|ExcludeFromCodeCoverage)\b(.*)"
)
_ANNOTATIONS = {
    "attribute_item",
    "inner_attribute_item",
    "annotation",
    "file_annotation",
    "preproc_pragma",
    "attribute",
}
_OF_COVERAGE = r"(?i)pragma|istanbul|[cv]8|node:|:nocov"
_HABITUAL = 2
_UNAVOIDABLE = {"unchecked", "rawtypes", "UNCHECKED_CAST"}  # Generics on the JVM leave no other way.
_OF_EXPORTS = {"F401", "F403", "unused-import"}  # A package imports names in order to export them.
_CODE = r"[\w@][\w@/:.-]*"
_WHOLE_FILE = r"(?i)(?:ruff|flake8): ?noqa|ignore-errors|skip-file|^(?:es|ox)lint-disable$|nocheck|file-ignore"
# These report code that cannot work, so no project silences them as a matter of style.
_BROKEN_CODE = {
    "F821",
    "F811",
    "E999",
    "name-defined",
    "undefined-variable",
    "no-undef",
    "no-unreachable",
    "warnings",
    "all",
}


def find(side: Side) -> Iterator[Tell]:
    if side.story.asks_for(ASKS_FOR_SILENCE):
        return
    for node in side.of_kind(kinds.COMMENTS | _ANNOTATIONS):
        text = side.source.label(node)
        found = _IN_COMMENT.search(text) if node.type in kinds.COMMENTS else _IN_ANNOTATION.match(text)
        if found is None or side.story.asks_for(re.escape(found[1].strip("#![@"))):
            continue
        codes = _codes(found[1], found[2])
        if codes and side.path.endswith("__init__.py") and _OF_EXPORTS.issuperset(codes):
            continue
        is_grave = bool(_BROKEN_CODE & set(codes)) or (not codes and re.search(_WHOLE_FILE, found[1]))
        # Tests do wrong things on purpose.
        if is_grave or not side.is_test:
            directive = " ".join([found[1], *codes])
            identity = "\n".join([re.sub(r"(?:-next)?-line$", "", found[1]), *codes])
            yield Tell("silences-linter", node, f"a check is silenced with {directive}", identity)


def _codes(directive: str, rest: str) -> list[str]:
    """The rules that are named after the directive, without the reason that may follow them."""
    if re.match(f"{_OF_COVERAGE}|@ts-", directive):
        return []
    listed = re.match(rf"[:=\[( ]*\{{?\"?({_CODE}(?:\"?, ?\"?{_CODE})*)", rest)
    return re.findall(_CODE, listed[1]) if listed else []


def is_habit(old: Source, tell: Tell) -> bool:
    """Whether the file already silences single rules in this way, as a matter of style."""
    directive, *codes = tell.identity.split("\n")
    if tell.rule != "silences-linter" or _BROKEN_CODE & set(codes):
        return False
    uses = old.text.count(directive.encode())
    if re.match(_OF_COVERAGE, directive):  # The review measures coverage itself, and heeds no such comment.
        return uses > 0
    if uses:  # One directive may list many rules.
        uses = max(uses, sum(code.encode() in old.text for code in codes))
    return bool(codes) and (uses >= _HABITUAL or _UNAVOIDABLE.issuperset(codes))
