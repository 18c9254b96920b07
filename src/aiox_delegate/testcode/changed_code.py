"""What a change does to a source file, apart from its comments and layout.

Each function takes a path and the file's content before and after, None where it is absent.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, lru_cache
from itertools import zip_longest

from msgspec import Struct

from aiox_delegate.testcode import node_kinds as kinds
from aiox_delegate.testcode.constructs import condition_of, enclosing_name, is_docstring, string_value, unwrapped
from aiox_delegate.testcode.out_of_reach import is_out_of_reach
from aiox_delegate.testcode.syntax_tree import Node, Source, ancestors, parse, parts, walk

# These comments are read by a compiler or the shell.
_DIRECTIVE = re.compile(rb"#!|//go:\w|// ?\+build|//export |# *frozen_string_literal|/// *<reference")
_STATEMENT_LISTS = {"module", "program", "block", "statement_block", "statement_list", "switch_case", "switch_default"}
_STATEMENT_LISTS |= {"body_statement", "block_body", "then", "else", "constructor_body"}
_NOT_RUN = kinds.IMPORTS | kinds.NAMED_FUNCTIONS | kinds.CLASSES | kinds.BLOCKS | kinds.HANDLERS
_NOT_RUN |= {
    *"decorated_definition pass_statement global_statement nonlocal_statement type_alias_statement case_clause".split(),
    *"type_alias_declaration ambient_declaration function_signature empty_statement hash_bang_line".split(),
    *"type_declaration const_declaration labeled_statement attribute_item try_statement ERROR".split(),
}
_COMPUTES = kinds.CALLS | {"binary_operator", "binary_expression"}
_ONLY_CONVERTS = re.compile(
    rb"(?:str|repr|int|float|list|tuple|Path|String|Number|new Error)\((?:String\(\w+\)|[\w.]+)\)"
)


class Statement(Struct, frozen=True):
    """For a compound statement, such as a loop, the lines are those of its heading."""

    line: int
    column: int  # In characters, from 0.
    end_line: int
    text: str
    function: str  # Empty outside any named function.


class Edit:
    """Two versions of a file. Functions that are the same in both are passed over, which saves most of the work."""

    def __init__(self, old: Source, new: Source) -> None:
        self.old = old
        self.new = new
        old_functions, new_functions = _functions(old), _functions(new)
        same = old_functions.keys() & new_functions.keys()
        self._untouched = {old: {old_functions[key] for key in same}, new: {new_functions[key] for key in same}}

    def is_untouched(self, source: Source, node: Node) -> bool:
        return node.type in kinds.NAMED_FUNCTIONS and node.start_byte in self._untouched[source]

    @cached_property
    def old_nodes(self) -> list[Node]:
        return self._touched(self.old)

    @cached_property
    def new_nodes(self) -> list[Node]:
        return self._touched(self.new)

    def _touched(self, source: Source) -> list[Node]:
        nodes = walk(source.root, stop_at=lambda node: self.is_untouched(source, node))
        return [node for node in nodes if not self.is_untouched(source, node)]


@lru_cache(8)
def read_edit(path: str, before: bytes | None, after: bytes | None) -> Edit | None:
    """None if the file is of no known language, or too large."""
    old = parse(path, before or b"")
    new = parse(path, after or b"")
    return Edit(old, new) if old and new else None


def _functions(source: Source) -> dict[tuple[int, bytes], int]:
    """Where each outermost function starts. Its key is its text, and its rank among the functions of that name."""
    seen: Counter[str] = Counter()
    starts = {}
    for node in walk(source.root, stop_at=lambda node: node.type in kinds.NAMED_FUNCTIONS):
        if node.type in kinds.NAMED_FUNCTIONS:
            name = source.field(node, "name")
            seen[name] += 1
            starts[seen[name], source.bytes_of(node)] = node.start_byte
    return starts


def is_cosmetic(path: str, before: bytes | None, after: bytes | None) -> bool:
    """Whether only comments, docstrings or layout changed. False where that cannot be told."""
    edit = read_edit(path, before, after)
    if edit is None or before == after or edit.new.root.has_error != edit.old.root.has_error:
        return False
    old = tokens(edit.old, edit.old.root, lambda node: edit.is_untouched(edit.old, node))
    new = tokens(edit.new, edit.new.root, lambda node: edit.is_untouched(edit.new, node))
    return all(first == second for first, second in zip_longest(old, new))


def tokens(source: Source, top: Node, leave_out: Callable[[Node], bool] | None = None) -> Iterator[tuple[int, bytes]]:
    """Each word and sign with its depth in the tree: what stays the same under any formatter.

    Of a node that `leave_out` accepts, only the name is given.
    """
    waiting = [(0, top)]
    while waiting:
        depth, node = waiting.pop()
        if leave_out and leave_out(node):
            yield depth, source.field(node, "name").encode()
        elif node.type in kinds.COMMENTS:
            if _DIRECTIVE.match(source.bytes_of(node)):
                yield 0, source.bytes_of(node).strip()
        elif node.type in kinds.STRINGS or (not node.child_count and node != source.root):
            yield depth, _word(source, node)
        elif node.type in kinds.PARENTHESES:
            waiting += [(depth, part) for part in reversed(parts(node))]
        elif not is_docstring(node):
            waiting += [(depth + 1, part) for part in reversed(_meaningful_children(node))]


def _word(source: Source, leaf: Node) -> bytes:
    if leaf.type in kinds.STRINGS:
        return _without_quotes(source, leaf)
    if leaf.type == "jsx_text":
        return b" ".join(source.bytes_of(leaf).split())
    return source.bytes_of(leaf)


def _without_quotes(source: Source, string: Node) -> bytes:
    """The prefix is kept, since it makes a string raw or formatted, and so is JavaScript's backtick."""
    prefix = re.match(rb"[A-Za-z@$:`]{0,3}", source.bytes_of(string))
    return b'%b"%b' % (prefix[0] if prefix else b"", string_value(source, string).encode())


def _meaningful_children(node: Node) -> list[Node]:
    """Leaves out the punctuation that formatters add and remove."""
    children = [part for part in node.children if part.type not in ("line_continuation", "\n")]
    if node.type in ("token_tree", "for_statement", "for_clause", "subscript", "array_expression"):
        return children
    optional = {",", ";", "(", ")"} if node.type in kinds.IMPORTS else {",", ";"}
    return [part for part in children if part.type not in optional]


def changed_statements(path: str, before: bytes | None, after: bytes | None) -> list[Statement]:
    """The statements that are new or altered, and that a test could be expected to run.

    Declarations, imports and code that only moved are left out, and so is what `is_out_of_reach` names.
    """
    edit = read_edit(path, before, after)
    if edit is None:
        return []
    old = [_Placed(edit.old, node) for node in _statements(edit.old_nodes)]
    new = [_Placed(edit.new, node) for node in _statements(edit.new_nodes)]
    # Of two equal statements, the one in the same surroundings as before is the old one.
    keys: list[Callable[[_Placed], Hashable]] = [
        lambda each: (each.words, each.function, each.surroundings),
        lambda each: (each.words, each.function),
        lambda each: each.words,
    ]
    for key in keys:
        old, new = _unmatched(old, new, key), _unmatched(new, old, key)
    in_reach = [each.statement() for each in new if not is_out_of_reach(edit.new, each.node)]
    return sorted(in_reach, key=lambda statement: (statement.line, statement.column))


def _statements(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        if node.type in _STATEMENT_LISTS:
            case_value = node.child_by_field_name("value")
            yield from (part for part in parts(node) if part != case_value and _runs(part))
        else:
            yield from filter(_runs, _unbraced_bodies(node))
            yield from _computing_arms(node)


def _computing_arms(node: Node) -> list[Node]:
    """Each side of `a if b else c` is a branch of its own, unless it only names or converts a value."""
    if node.type not in ("conditional_expression", "ternary_expression"):
        return []
    arms = [unwrapped(part) for part in parts(node) if unwrapped(part) != condition_of(node)]
    return [arm for arm in arms if arm.type in _COMPUTES and not _ONLY_CONVERTS.fullmatch(arm.text or b"")]


def _unbraced_bodies(node: Node) -> list[Node]:
    """JavaScript's `if (a) throw b` and `() => a` hold a statement that is in no block."""
    if node.type == "else_clause":
        return parts(node)
    if node.type == "if_statement":
        return node.children_by_field_name("consequence")
    if node.type == "arrow_function" or node.type in kinds.LOOPS:
        return node.children_by_field_name("body")
    return []


def _runs(statement: Node) -> bool:
    if statement.type == "export_statement":
        exported = statement.child_by_field_name("declaration") or statement.child_by_field_name("value")
        return exported is not None and _runs(exported)
    if statement.type == "expression_statement" and parts(statement):
        expression = parts(statement)[0]
        only_annotates = expression.type == "assignment" and expression.child_by_field_name("right") is None
        return not only_annotates and expression.type not in ("string", "ellipsis")
    return statement.type not in _NOT_RUN


class _Placed:
    """A statement, and where it stands."""

    def __init__(self, source: Source, node: Node) -> None:
        self.source = source
        self.node = node
        self.heading_end = _heading_end(node)
        self.words = tuple(word for _, word in tokens(source, node, _is_block))
        self.function = enclosing_name(source, node)
        owner = next((each for each in ancestors(node) if each.type not in _STATEMENT_LISTS), None)
        self.surroundings = source.label(owner)[:40]

    def statement(self) -> Statement:
        source, start = self.source, self.node.start_byte
        text = source.text[start : min(self.heading_end, start + 200)].partition(b"\n")[0]
        return Statement(
            line=source.line_at(start),
            column=source.column(self.node),
            end_line=source.line_at(self.heading_end - 1),
            text=text.decode(errors="replace").strip(),
            function=self.function,
        )


def _heading_end(statement: Node) -> int:
    body = next(filter(_is_block, walk(statement, _is_block)), None)
    if body is None:
        return statement.end_byte
    before = body.prev_sibling
    while before is not None and before.type in kinds.COMMENTS:
        before = before.prev_sibling
    return before.end_byte if before else body.start_byte


def _is_block(node: Node) -> bool:
    return node.type in _STATEMENT_LISTS or node.type in ("switch_body", "class_body", "expression_case")


def _unmatched(these: list[_Placed], those: list[_Placed], key: Callable[[_Placed], Hashable]) -> list[_Placed]:
    available = Counter(map(key, those))
    left = []
    for each in these:
        if available[key(each)] > 0:
            available[key(each)] -= 1
        else:
            left.append(each)
    return left
