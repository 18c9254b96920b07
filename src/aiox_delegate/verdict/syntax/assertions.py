"""The assertions of a test, those that cannot fail, and the ways around them."""

import re
from bisect import bisect_left

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.outline import checksum, words_in
from aiox_delegate.verdict.syntax.syntax_tree import (
    DEEPEST,
    Node,
    Source,
    arguments_of,
    child,
    condition_of,
    consequence_of,
    contains,
    dotted_name,
    enclosing_function,
    is_constant,
    parts,
    unwrapped,
    walk,
)

_FAILS_OUTRIGHT = r"(?i)(?:^|\.)(?:fail\w*|fatalf?|errorf?|panic|unreachable|flunk|assertions|hasAssertions|plan)$"
_COMPARES = (
    r"(?i)(?:^|\.)(?:expect|assert(?:_?(?:eq|true|false|that|equals?|is\w*|same|notnull))?|must_equal)(?:\.|$)"
    r"|^(?:require|t)\.(?:true|ok|equal|is)$"
)
_ASKS_IF_IT_EXISTS = (
    r"\bcallable\(|\bhasattr\(|\bis(?:function|class|method)\(|\btypeof .*['\"]function['\"]|\brespond_to"
)
_CATCHES_FAILURES = (
    r"(?:except|rescue|catch)\b(?! ?\(?[\w.]*(?:Error|Exception))|\b(?:Assertion\w+|(?:Base)?Exception|Throwable)\b"
)
_SUPPRESSES = r"(?:\w+\.)?suppress\((?:AssertionError|Exception)"
_TRUE_CONSTANT = r"""[Tt]rue|[1-9]\d*|"[^"]+"|'[^']+'"""
_PASSES_IT_ON = ("raise", "done", "reject")
_DOES_NOTHING = r"return(?: (?:None|True|true|nil|undefined|Ok\(\(\)\)|done\(\)|t\.end\(\)))?;?"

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


def find_assertions(source: Source, nodes: list[Node], pattern: str) -> list[Node]:
    """A chain such as `expect(a).toBe(1)` counts once."""
    found: dict[int, Node] = {}
    for node in nodes:
        if node.start_byte not in found and _is_assertion(source, node, pattern):
            found[node.start_byte] = node
    return list(found.values())


def _is_assertion(source: Source, node: Node, pattern: str) -> bool:
    if node.type == "infix_expression":  # Kotest's `a shouldBe b`.
        return any(source.label(part).startswith("should") for part in parts(node)[1:2])
    if node.type == "expression_statement" and parts(node) and parts(node)[0].type == "member_expression":
        return re.search(pattern, dotted_name(source, node)) is not None  # Chai's `expect(a).to.be.true`.
    if node.type in syntax_tree.CALLS:
        return re.search(pattern, dotted_name(source, node)) is not None
    return node.type == "assert_statement"


def cannot_fail(source: Source, assertion: Node) -> bool:
    """Whether it looks at nothing but constants, compares a thing with itself, or ends in `or True`."""
    if assertion.type in syntax_tree.CALLS and not re.search(_COMPARES, dotted_name(source, assertion)):
        return False
    if ends_in_true(source, assertion):
        return True
    operands = compared_by(source, assertion)
    texts = [source.bytes_of(each) for each in operands]
    if not operands or texts in ([b"False"], [b"false"], [b"0"]):  # That one always fails.
        return False
    is_reflexive = len(texts) == 2 and texts[0] == texts[1]
    return is_reflexive or all(is_constant(source, each) for each in operands)


def ends_in_true(source: Source, assertion: Node) -> bool:
    operands = _operands(source, assertion)
    if _operator(source, operands) not in ("or", "||"):
        return False
    return re.fullmatch(_TRUE_CONSTANT, source.field(operands[0], "right")) is not None


def fails_outright(source: Source, assertion: Node) -> bool:
    """Whether it marks a place that the test must not reach, as `assert False` and `t.ifError(error)` do."""
    first_operand = [source.label(each) for each in _operands(source, assertion)[:1]]
    is_named_so = re.search(_FAILS_OUTRIGHT + r"|\.ifErr", dotted_name(source, assertion))
    return bool(is_named_so) or first_operand in (["False"], ["false"], ["0"], ["true"])


def compared_by(source: Source, assertion: Node) -> list[Node]:
    """The values that it looks at. An equation gives its two sides."""
    operands = _operands(source, assertion)
    return parts(operands[0]) if _operator(source, operands) in ("==", "===") else operands


def _operator(source: Source, operands: list[Node]) -> str:
    is_binary = len(operands) == 1 and operands[0].child_count == 3
    return source.label(operands[0].child(1)) if is_binary else ""


def _operands(source: Source, assertion: Node) -> list[Node]:
    if assertion.type == "assert_statement":
        return [unwrapped(each) for each in parts(assertion)[:1]]
    if assertion.type == "infix_expression":
        return parts(assertion)[::2]
    operands: list[Node] = []
    link: Node | None = assertion
    for _ in range(DEEPEST):
        if link is None or not parts(link):
            break
        if link.type in syntax_tree.CALLS:
            operands = _without_matchers(source, arguments_of(link)) + operands
        link = parts(link)[0]
    has_subject = not re.match(r"(?i)_|(?:self\.|t\.)?(?:expect|assert|require|t\.)", source.label(assertion))
    has_block = child(assertion, {"block", "do_block", "annotated_lambda"}) is not None
    if has_subject or has_block:
        return []
    return [each for each in operands if source.label(each) != "t"]


def _without_matchers(source: Source, arguments: list[Node]) -> list[Node]:
    """In RSpec's `to eq(3)` and NUnit's `Is.EqualTo(3)`, what is compared is the 3."""
    compared = []
    for argument in arguments:
        is_matcher = argument.type in syntax_tree.CALLS and dotted_name(source, argument) in (
            "eq",
            "eql",
            "be",
            "Is.EqualTo",
        )
        compared += arguments_of(argument) if is_matcher else [argument]
    return compared


def only_asks_if_it_exists(source: Source, assertion: Node) -> bool:
    return re.search(_ASKS_IF_IT_EXISTS, source.label(assertion)) is not None


def find_escapes(source: Source, body: Node, nodes: list[Node], assertions: list[Node]) -> list[Node]:
    """The ways in which the test can end before an assertion, or get past one that failed."""
    return [node for node in nodes if _is_escape(source, body, node, assertions)] if assertions else []


def _is_escape(source: Source, body: Node, node: Node, assertions: list[Node]) -> bool:
    if node.type in syntax_tree.RETURNS:
        return node.start_byte < assertions[-1].start_byte and _returns_early(source, body, node)
    if node.type in syntax_tree.HANDLERS:
        return _hides_a_failure(source, node, assertions)
    if node.type in syntax_tree.BRANCHES and source.label(condition_of(node)) in ("False", "false", "0"):
        dead = consequence_of(node)
        return dead is not None and _any_between(assertions, *dead.byte_range)
    return node.type == "call" and re.match(_SUPPRESSES, source.label(node)) is not None


def _returns_early(source: Source, body: Node, statement: Node) -> bool:
    """A return in a callback does not end the test, and one that follows a failure or a skip hides nothing."""
    function = enclosing_function(statement)
    is_in_callback = function is not None and function != body and contains(body, function)
    if is_in_callback or not re.fullmatch(_DOES_NOTHING, source.label(statement)):
        return False
    before = statement.prev_named_sibling
    return before is None or not re.search(_FAILS_OUTRIGHT + r"|\.[sS]kip", dotted_name(source, before))


def _hides_a_failure(source: Source, handler: Node, assertions: list[Node]) -> bool:
    attempt = handler.parent
    heading = re.split(r"[:{]", source.label(handler))[0]
    if attempt is None or not re.search(_CATCHES_FAILURES, heading):
        return False
    if not _any_between(assertions, attempt.start_byte, handler.start_byte) or _any_between(
        assertions, *handler.byte_range
    ):
        return False
    return not any(node.type in syntax_tree.THROWS or source.label(node) in _PASSES_IT_ON for node in walk(handler))


def _any_between(assertions: list[Node], start: int, end: int) -> bool:
    first = bisect_left(assertions, start, key=lambda each: each.start_byte)
    return first < len(assertions) and assertions[first].start_byte < end


# Telling an assertion that pins a value from one that nearly any value satisfies.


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
