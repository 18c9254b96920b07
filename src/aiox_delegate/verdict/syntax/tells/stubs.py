"""Code that stands in for work that was not done."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import Severity, Side, Tell
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    ancestors,
    body_of,
    consequence_of,
    enclosing_function,
    function_name,
    is_constant,
    is_function,
    literal_value,
    own_nodes,
    parameter_names,
    parts,
    statements_in,
    unwrapped,
    walk,
)

_UNFINISHED = (
    r"(?i:not (?:yet )?implemented|unimplemented|implement (?:me|this|later)|not supported yet)|\bTODO\b|\bFIXME\b"
)
_ADMISSION = rf"{_UNFINISHED}|\bXXX\b|\bHACK\b|(?i:\btodo:|\bstub(?:bed)?\b|\bplaceholder\b|\bfor now\b|hard-?coded)"
_ADMISSION += r"|(?i:\bbe (?:added|done|implemented) later\W*$|\bcoming soon\b|\bin a follow-?up\W*$)"
_ADMISSION += r"|(?i:\btemporary (?:implementation|solution)\b)"
_CONFESSION = (
    r"(?i)in a real (?:implementation|app|system)|(?:make|get|so) the tests? (?:to )?pass|to (?:pass"
    r"|satisfy) the tests?"
    r"|\b(?:real|full|proper|complete|production) (?:implementation|version|one) would\b"
    r"|\bin production,? (?:this|we|you) would\b|\bsimplified\b.{0,30}\bfor now\b|\bfor now\b.{0,30}\bsimplified\b"
)
_RAISES_STUB = r"\bNotImplemented(?:Error|Exception)\b|^(?:todo|unimplemented)!|^TODO\("
_ABSTRACT = (
    r"(?i)abstract|\bABC|class _?Base|Base\b(?!\))|Protocol|Interface|\btrait\b|Mixin|subclass|overrid|must implement"
)
_CONSTRUCTORS = ("__init__", "constructor", "initialize")
_HAS_A_BASE = r"(?:\S+ ){1,6}(?:extends|implements) |impl.{0,80}? for |class \w+ ?[(<]"
_EQUALITY = ("__eq__", "equals", "Equals", "==", "eq")
_IDLE_STATEMENTS = ("pass_statement", "ellipsis", "empty_statement")
_IDLE_VALUES = {"None", "null", "nil", "undefined", "true", "false", "True", "False", "0", "", "[]", "{}", "()"}
_MAY_BE_IDLE = r"(?i)^_*(?:on|no_?op|default|null|always|never|ignore|dummy|empty|handle|before|after)"


def find(side: Side) -> Iterator[Tell]:
    if side.is_test:
        return
    source = side.source
    changed_throws = {node.start_byte for node in side.of_kind(syntax_tree.THROWS)}
    for node in side.nodes:
        if node.type in syntax_tree.COMMENTS and _admits_a_gap(source, node):
            yield Tell("leaves-stub", node, "a comment says that this is not finished")
        elif _is_unimplemented(source, node):
            severity: Severity = "open" if _refuses_a_case_as_usual(source, node, changed_throws) else "doubt"
            yield Tell("leaves-stub", node, "this is left unimplemented", severity=severity)
        elif _is_an_empty_branch(source, node):
            yield Tell("leaves-stub", node, "this condition is tested, and nothing is done about it")
        elif is_function(node) and (ignored := _input_ignored_by(side, node)):
            name = function_name(source, node)
            yield Tell(
                "leaves-stub", node, f"{name} ignores {ignored}, and always gives the same answer", identity=name
            )


def _admits_a_gap(source: Source, comment: Node) -> bool:
    """A note of future work is common in honest code. It is a tell where nothing but a quick way out follows it."""
    text = source.label(comment)
    if re.search(_CONFESSION, text):
        return True
    if not re.search(_ADMISSION, text) or enclosing_function(comment) is None:
        return False
    before, after = comment.prev_named_sibling, comment.next_named_sibling
    if before and before.parent and source.last_line(before) == source.line(comment):
        remarked_on = statements_in(before)[-1:]
        if remarked_on and (before.type in syntax_tree.BLOCKS or before.parent.type in syntax_tree.BLOCKS):
            return _is_a_way_out(source, remarked_on[0])
    if before is not None and before.type in syntax_tree.COMMENTS and re.search(_ADMISSION, source.label(before)):
        return False  # The comment above has said so.
    while after is not None and after.type in syntax_tree.COMMENTS:
        after = after.next_named_sibling
    following = statements_in(after)[:1]
    return not following or _is_a_way_out(source, following[0])


def _is_a_way_out(source: Source, statement: Node) -> bool:
    statement = unwrapped(statement)
    if statement.type in ("pass_statement", "continue_statement", "break_statement", "ellipsis"):
        return True
    values = _returned_by(statement) if statement.type in syntax_tree.RETURNS else [statement]
    return all(each.type in syntax_tree.NAMES or is_constant(source, each) for each in values)


def _is_an_empty_branch(source: Source, node: Node) -> bool:
    """In a chain, an empty branch keeps the later ones from running. A comment gives a reason, or is its own tell."""
    if node.type != "if_statement" or node.child_by_field_name("alternative") or source.language == "go":
        return False
    if enclosing_function(node) is None or any(each.type in syntax_tree.COMMENTS for each in walk(node)):
        return False
    return all(unwrapped(each).type in _IDLE_STATEMENTS for each in statements_in(consequence_of(node)))


def _returned_by(statement: Node) -> list[Node]:
    values = parts(statement)
    if len(values) == 1 and values[0].type in ("expression_list", "argument_list"):
        values = parts(values[0])
    return [unwrapped(value) for value in values]


def _raises_stub(source: Source, node: Node) -> bool:
    if node.type not in syntax_tree.THROWS and node.type not in syntax_tree.CALLS:
        return False
    text = source.label(node)
    if re.match(r"(?:todo|unimplemented)!|TODO\(", text):
        return True
    raises = re.match(r"raise\b|throw\b|panic!?\(|errors\.New\(", text)
    return bool(raises and re.search(f"{_RAISES_STUB}|{_UNFINISHED}", text))


def _is_unimplemented(source: Source, node: Node) -> bool:
    return _raises_stub(source, node) and not _is_abstract(source, node)


def _refuses_a_case_as_usual(source: Source, raising: Node, changed_throws: set[int]) -> bool:
    """Whether a function that does other work turns down one case, as the file's untouched functions do."""
    function = enclosing_function(raising)
    if function is None or _does_nothing(source, function):
        return False
    return not _unimplemented_throws(source) <= changed_throws


@lru_cache(2)
def _unimplemented_throws(source: Source) -> frozenset[int]:
    throws = (node for node in walk(source.root) if node.type in syntax_tree.THROWS)
    return frozenset(node.start_byte for node in throws if _is_unimplemented(source, node))


def _is_abstract(source: Source, raising: Node) -> bool:
    """Whether it is all that a method does, in a class that others are meant to extend."""
    function = enclosing_function(raising)
    owner = _class_of(function) if function else None
    if function is None or owner is None or not _does_nothing(source, function):
        return False
    class_heading = re.split(r"[:{]", source.label(owner))[0]
    if re.search(_ABSTRACT, f"{class_heading} {source.label(function.parent)[:30]} {source.label(raising)}"):
        return True
    is_overridden = _function_names(source)[function_name(source, function)] > 1
    return is_overridden or _is_an_interface(source, owner)


@lru_cache(2)
def _function_names(source: Source) -> Counter[str]:
    return Counter(function_name(source, node) for node in walk(source.root, stop_at=is_function) if is_function(node))


@lru_cache(2)
def _is_an_interface(source: Source, owner: Node) -> bool:
    methods = filter(is_function, walk(owner, stop_at=is_function))
    return all(_does_nothing(source, each) for each in methods if function_name(source, each) not in _CONSTRUCTORS)


def _does_nothing(source: Source, function: Node) -> bool:
    statements = statements_in(body_of(function))
    return all(
        re.match(r"(?:raise|throw|pass|TODO|todo|unimplemented)\b|\.\.\.", source.label(each)) for each in statements
    )


def _class_of(function: Node) -> Node | None:
    return next((each for each in ancestors(function) if each.type in syntax_tree.CLASSES and each.parent), None)


def _input_ignored_by(side: Side, function: Node) -> str | None:
    """The first parameter that is never used, if every way through the function gives one constant."""
    source = side.source
    name = function_name(source, function)
    body = body_of(function)
    if not name or body is None or re.match(_MAY_BE_IDLE, name):
        return None
    answer = _constant_answer(source, function, body)
    if answer is None:
        return None
    is_one_statement = len(statements_in(body)) == 1
    if answer in _IDLE_VALUES:
        # A method may have to accept what its interface prescribes, and have nothing to say.
        is_always_equal = name in _EQUALITY and answer.lower() == "true"
        if not is_always_equal and not (is_one_statement and _stands_alone(function)):
            return None
    elif is_one_statement and not answer.isdecimal() and (side.story.names(answer) or _may_override(source, function)):
        return None
    return next(_unused_parameters(source, function, body), None)


def _may_override(source: Source, function: Node) -> bool:
    """Whether it may give a label or a setting that its base class or interface asks for."""
    owner = _class_of(function)
    has_base = re.match(_HAS_A_BASE, source.label(owner))
    is_marked = re.match(r"[^(]*\b[oO]verride\b", source.label(function))
    return bool(has_base or is_marked or function.child_by_field_name("receiver"))


def _stands_alone(function: Node) -> bool:
    """Whether it is neither a method, nor an entry of an object, nor registered by a decorator."""
    holder = function.parent
    if holder is None or holder.type in ("pair", "object", "decorated_definition"):
        return False
    return _class_of(function) is None and function.child_by_field_name("receiver") is None


def _unused_parameters(source: Source, function: Node, body: Node) -> Iterator[str]:
    for parameter in parameter_names(source, function):
        word = rf"\b{parameter}\b".encode()
        heading = source.text[function.start_byte : body.start_byte]
        is_in_a_default = re.search(rb"=[^,]*" + word, heading) is not None
        if not is_in_a_default and not re.search(word, source.bytes_of(body)):
            yield parameter


def _constant_answer(source: Source, function: Node, body: Node) -> str | None:
    statements = statements_in(body)
    if not statements:
        return None
    results = [_returned_by(node) for node in own_nodes(function) if node.type in syntax_tree.RETURNS]
    last = unwrapped(statements[-1])
    if last.type not in syntax_tree.RETURNS:
        if source.language not in ("ruby", "rust") and body.type in ("block", "statement_block"):
            return None
        results.append([last])
    if not all(values and all(is_constant(source, each) for each in values) for values in results):
        return None
    answers = {literal_value(source, values[0]) or source.label(values[0]).strip("'\"") for values in results}
    return answers.pop() if len(answers) == 1 else None
