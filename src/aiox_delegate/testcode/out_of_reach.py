"""Code that no test on one machine can be expected to run."""

import re

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.constructs import condition_of, contains, enclosing_function, enclosing_name, statements_in
from aiox_delegate.testcode.marks import PLATFORM
from aiox_delegate.testcode.syntax_tree import Node, Source, ancestors, parts

_NOT_UNDER_TEST = r"\bTYPE_CHECKING\b|__name__ ?== ?.__main__|\brequire\.main ?===?|\bimport\.meta\.main\b|version_info"
_UNREACHABLE = r"(?i)(?:raise|throw|panic|assert False).{0,40}unreachable|(?:\w+\.)?assert_?never\("
_PROVES_IT_UNREACHABLE = r"(?:const|let) \w+: never =|.{1,60} satisfies never\b"
_HANDS_THE_ERROR_ON = r"return (?:[^()]*, )?(?:err|(?:fmt\.Errorf|errors\.Wrapf?)\(.*\berr\b.*\))"


def is_out_of_reach(source: Source, statement: Node) -> bool:
    """Whether it is for another platform, a type checker or the script's own start, or is an abstract method's body.

    A comment that tells a coverage tool to look away excuses nothing: the executor can write one.
    """
    if re.match(_UNREACHABLE, source.label(statement)) or _is_abstract_body(source, statement):
        return True
    if _is_ruled_out_by_types(source, statement) or _only_hands_an_error_on(source, statement):
        return True
    if enclosing_name(source, statement) == "__repr__":  # It serves people who debug.
        return True
    for outer in ancestors(statement):
        if outer.type in kinds.HANDLERS and re.match(r"except \(?(?:Import|ModuleNotFound)Error", source.label(outer)):
            return True
        if outer.type in kinds.BRANCHES and _depends_on_the_machine(source, outer, statement):
            return True
    return False


def _is_ruled_out_by_types(source: Source, statement: Node) -> bool:
    """TypeScript's way to make sure that a `switch` has a case for every value."""
    candidates = filter(None, (statement, statement.prev_named_sibling))
    return any(re.match(_PROVES_IT_UNREACHABLE, source.label(each)) for each in candidates)


def _only_hands_an_error_on(source: Source, statement: Node) -> bool:
    """Go spells out what other languages do with no statement at all."""
    if source.language != "go" or not re.fullmatch(_HANDS_THE_ERROR_ON, source.label(statement)):
        return False
    branch = next((outer for outer in ancestors(statement) if outer.type in kinds.BRANCHES), None)
    return branch is not None and source.label(condition_of(branch)) == "err != nil"


def _depends_on_the_machine(source: Source, branch: Node, statement: Node) -> bool:
    condition = condition_of(branch)
    if condition is None or contains(condition, statement):
        return False
    # `name == "linux"` may well be about the program's input, so strings are not looked at.
    without_strings = re.sub(r"([\"'])(?!__main__).*?\1", "", source.label(condition))
    return re.search(f"{PLATFORM}|{_NOT_UNDER_TEST}", without_strings) is not None


def _is_abstract_body(source: Source, statement: Node) -> bool:
    function = enclosing_function(statement)
    if function is None or statement.type not in kinds.THROWS or statements_in(parts(function)[-1]) != [statement]:
        return False
    is_method = any(outer.type in kinds.CLASSES and outer != source.root for outer in ancestors(function))
    return (
        is_method and re.search(r"(?i)not ?implemented|abstract|subclass|overrid", source.label(statement)) is not None
    )
