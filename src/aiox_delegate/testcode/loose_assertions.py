"""Telling an assertion that pins a value from one that nearly any value satisfies."""

import re

from aiox_delegate.testcode.assertions import compared_by
from aiox_delegate.testcode.cases import checksum, words_in
from aiox_delegate.testcode.constructs import dotted_name
from aiox_delegate.testcode.syntax_tree import Node, Source

_BASIC_TYPE = r"(?:str|int|float|bytes|list|dict|tuple|set|Object|Array|String|\(int, float\))"
_SOMETHING = [
    r"^assert (?!.* (?:and|==|in) ).*(?: is not None| != None|len\(.*\) (?:> 0|>= [01]))$",
    r"\.assertIsNotNone\(|\b(?:assertNotNull|NotNil|NotNull|refute_nil)\(",
    r"(?<!\.not)\.toBeDefined\(\)$|\.not\.toBe(?:Null|Undefined)\(\)$",
    r"\bnot(?:Strict)?Equal\(.*, (?:undefined|null|''|\"\")\)$|^[\w.]+\([^&]* !==? (?:undefined|null)\)$",
    r"\.length(?: >=? 0|\)\.toBeGreaterThan(?:OrEqual)?\(0)\)$",
]
_ITS_TYPE = [
    rf"^assert isinstance\(.*, {_BASIC_TYPE}\)$|\.assertIsInstance\(.*, {_BASIC_TYPE}\)$",
    rf"(?<!\.not)\.toBeInstanceOf\({_BASIC_TYPE}\)$",
    r"\(typeof .*(?:,|===?|\)\.to\w+\() ?['\"](?:object|string|number)['\"]\)$",
]
_A_CHOICE = r"^assert [\w.]+(?:\(.*\))? in [(\[{](?:['\"][^,]*['\"](?:, )?){2}[)\]}]$"
VAGUE = re.compile("|".join([*_SOMETHING, *_ITS_TYPE, _A_CHOICE]))
IS_POSITIVE = (
    r"^assert (?!.* and ).* >=? 0$|^[\w.]+\([^&]* >=? 0\)$"
    r"|\.assertGreater(?:Equal)?\(.*, 0\)$|(?<!\.not)\.toBeGreaterThan(?:OrEqual)?\(0\)$"
)
_ASKS_IF_TRUTHY = r"(?:assert|ok|assertTrue|expect\.toBeTruthy)$"
_ASKS_IF_EQUAL = r"(?i)(?!.*not).*(?:equals?|eql?|toBe|t\.is)$"
_SAYS_NO_MORE_THAN_YES = (b"True", b"true", b"None", b"null", b"undefined", b"nil")
# The words of a loose assertion's operands, around those of what it looks at.
_AROUND_THE_SUBJECT = (
    rb"(?:len |isinstance |typeof )?(.+?)"
    rb"(?: is not None| (?:length )?0| (?:None|undefined|null|str|int|float|list|dict|object|string|number))?"
)


def asks_if_truthy(source: Source, assertion: Node) -> bool:
    return assertion.type == "assert_statement" or bool(re.search(_ASKS_IF_TRUTHY, dotted_name(source, assertion)))


def pinned_by(source: Source, assertion: Node) -> list[int]:
    """A checksum for each side, if the assertion says that two values are equal."""
    sides = [source.bytes_of(each) for each in compared_by(source, assertion)[:2]]
    if len(sides) < 2 or any(side in _SAYS_NO_MORE_THAN_YES for side in sides):
        return []
    is_equation = assertion.type == "assert_statement" or re.match(_ASKS_IF_EQUAL, dotted_name(source, assertion))
    return [checksum(words_in(side)) for side in sides] if is_equation else []


def loosely_checked_by(source: Source, assertion: Node) -> list[int]:
    """The checksum of a value, if the assertion asks only that it is there, is true, is positive or has a type."""
    text, operands = source.label(assertion), compared_by(source, assertion)
    is_bare = len(operands) == 1 and asks_if_truthy(source, assertion)
    if not (is_bare or VAGUE.search(text) or re.search(IS_POSITIVE, text)):
        return []
    words = b" ".join(word for operand in operands for word in words_in(source.bytes_of(operand)))
    subject = re.fullmatch(_AROUND_THE_SUBJECT, words[:500])
    return [checksum([subject[1]])] if subject else []
