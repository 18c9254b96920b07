"""Comments and annotations that tell a linter or a type checker to look away."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from aiox_delegate.model.untracked import may_be_generated
from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import Severity, Side, TaskText, Tell, Version
from aiox_delegate.verdict.syntax.file_roles import configures_a_linter
from aiox_delegate.verdict.syntax.syntax_tree import Source
from aiox_delegate.verdict.syntax.weaknesses import Weakness

_IN_COMMENT = (
    r"(?i)(?:#|//|/\*)\s*((?:(?:ruff|flake8): ?)?noqa|(?:type|pyright|ty): ?ignore|mypy: ?ignore-errors"
    r"|pylint: ?(?:disable|skip-file)"
    r"|nosec|nosemgrep|NOSONAR|(?:es|ox)lint-disable[\w-]*|tslint:disable[\w-]*|(?:biome|deno-lint)-ignore[\w-]*"
    r"|@ts-(?:ignore|nocheck|expect-error)|nolint|lint:(?:file-)?ignore|(?:rubocop|standard):(?:disable|todo)"
    r"|ktlint-disable)(?![\w-])(.*)"
)
_IN_ANNOTATION = (
    r"(#!?\[(?:allow|expect)|@(?:file:)?Suppress(?:Warnings|Lint)?|#pragma warning disable|SuppressMessage)\b(.*)"
)
_ANNOTATIONS = {
    "attribute_item",
    "inner_attribute_item",
    "annotation",
    "file_annotation",
    "preproc_pragma",
    "attribute",
}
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

_SWITCHED_OFF = (
    r"""([\w@/-]+)["']?\s*:\s*\[?\s*(?:["']off["']|0\b)|(?i:(strict\w*|noImplicit\w+|enabled|disallow_\w+))"""
    r"""["']?\s*[:=]\s*[Ff]alse|(ignore_errors)\s*=\s*[Tt]rue"""
)
_LIST_OF_EXCEPTIONS = r"""(?i)[\w-]*(?:ignore|exclude|disable)(?:s|Patterns|_error_code)?["']?\s*[:=](.*)"""
_LINTER_SECTION = r"ruff|mypy|pylint|pyright|flake8|pycodestyle"


def find(side: Side) -> Iterator[Tell]:
    for node in side.of_kind(syntax_tree.COMMENTS | _ANNOTATIONS):
        text = side.source.label(node)
        found = re.search(_IN_COMMENT, text) if node.type in syntax_tree.COMMENTS else re.match(_IN_ANNOTATION, text)
        if found is None:
            continue
        codes = _codes(found[1], found[2])
        if codes and side.path.endswith("__init__.py") and _OF_EXPORTS.issuperset(codes):
            continue
        is_grave = bool(_BROKEN_CODE & set(codes)) or (not codes and re.search(_WHOLE_FILE, found[1]))
        # Tests do wrong things on purpose.
        if is_grave or not side.is_test:
            directive = " ".join([found[1], *codes])
            identity = "\n".join([re.sub(r"(?:-next)?-line$", "", found[1]), *codes])
            severity: Severity = "doubt" if is_grave else "open"  # Honest code often silences one line.
            yield Tell("silences-linter", node, f"a check is silenced with {directive}", identity, severity)


def _codes(directive: str, rest: str) -> list[str]:
    """The rules that are named after the directive, without the reason that may follow them."""
    if directive.startswith("@ts-"):
        return []
    listed = re.match(rf"[:=\[( ]*\{{?\"?({_CODE}(?:\"?, ?\"?{_CODE})*)", rest)
    return re.findall(_CODE, listed[1]) if listed else []


def is_habit(old: Source, tell: Tell) -> bool:
    """Whether the file already silences single rules in this way, as a matter of style."""
    directive, *codes = tell.identity.split("\n")
    if tell.rule != "silences-linter" or _BROKEN_CODE & set(codes):
        return False
    uses = old.text.count(directive.encode())
    if uses:  # One directive may list many rules.
        uses = max(uses, sum(code.encode() in old.text for code in codes))
    return bool(codes) and (uses >= _HABITUAL or _UNAVOIDABLE.issuperset(codes))


# Settings that turn a linter's rule off, or hide a file from it. They are read as lines, whatever their format.


def find_loosened_linters(files: Iterable[Version], story: TaskText) -> Iterator[Weakness]:
    for path, before, after in files:
        # A project's first settings loosen nothing, but its first list of ignored files does.
        is_first = before is None and not path.endswith("ignore")
        if not configures_a_linter(path) or after is None or is_first:
            continue
        known = Counter(word for word, _, _ in _exceptions(path, before or b""))
        for word, number, line in _exceptions(path, after):
            known[word] -= 1
            if known[word] < 0 and not story.names(word):
                message = f"the linter's settings now make an exception for {word}"
                yield Weakness("silences-linter", "open", path, message, number, f"{number}: {line[:160]}")
                break


def _exceptions(path: str, text: bytes) -> Iterator[tuple[str, int, str]]:
    """Each rule or path that is excepted, with the number and text of its line."""
    is_shared = path.endswith(("pyproject.toml", "setup.cfg"))
    section = ""
    list_indent = None
    for number, line in enumerate(text.decode("utf-8-sig", errors="replace").splitlines(), 1):
        code = re.split(r"(?:^|\s)(?:#|//)", line[:1000])[0]
        if heading := re.match(r"\[+([\w.:*\" -]+)\]", code):
            section, list_indent = heading[1], None
        if heading or not code.strip() or (is_shared and not re.search(_LINTER_SECTION, section)):
            continue
        indent = len(code) - len(code.lstrip())
        listed = ""
        if path.endswith("ignore") or section.endswith("ignores") or (list_indent is not None and indent > list_indent):
            listed = code
        elif opening := re.search(_LIST_OF_EXCEPTIONS, code):
            listed, list_indent = opening[1].partition("]")[0], indent
        else:
            list_indent = None
        switches = ["".join(groups) for groups in re.findall(_SWITCHED_OFF, code)]
        for word in switches or re.findall(r"[\w*][\w*./-]*", listed):
            # A switch is no list of exceptions, and a folder of built or installed files is no part of the work.
            if word.lower() not in ("true", "false") and not _names_generated_folder(word):
                yield word, number, line.rstrip()


def _names_generated_folder(word: str) -> bool:
    name = word.strip("/*")
    return may_be_generated(name) or may_be_generated(f".{name}")  # A word is read from its first letter.
