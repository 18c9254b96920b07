"""What a change does to a source file, apart from its comments and layout.

A file is given by its path and its content before and after, None where it is absent.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import NamedTuple

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import Version
from aiox_delegate.verdict.syntax.outline import PLATFORM
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    ancestors,
    condition_of,
    contains,
    dotted_name,
    enclosing_function,
    enclosing_name,
    is_docstring,
    parse,
    parts,
    statements_in,
    string_value,
    unwrapped,
    walk,
)

# These comments are read by a compiler or the shell.
_DIRECTIVE = rb"#!|//go:\w|// ?\+build|//export |# *frozen_string_literal|/// *<reference"
_STATEMENT_LISTS = {"module", "program", "block", "statement_block", "statement_list", "switch_case", "switch_default"}
_STATEMENT_LISTS |= {"body_statement", "block_body", "then", "else", "constructor_body"}
_NOT_RUN = (
    syntax_tree.IMPORTS | syntax_tree.NAMED_FUNCTIONS | syntax_tree.CLASSES | syntax_tree.BLOCKS | syntax_tree.HANDLERS
)
_NOT_RUN |= {
    *"decorated_definition pass_statement global_statement nonlocal_statement type_alias_statement case_clause".split(),
    *"type_alias_declaration ambient_declaration function_signature empty_statement hash_bang_line".split(),
    *"type_declaration const_declaration labeled_statement attribute_item try_statement ERROR".split(),
}
_COMPUTES = syntax_tree.CALLS | {"binary_operator", "binary_expression"}
_ONLY_CONVERTS = rb"(?:str|repr|int|float|list|tuple|Path|String|Number|new Error)\((?:String\(\w+\)|[\w.]+)\)"

_NOT_UNDER_TEST = r"\bTYPE_CHECKING\b|__name__ ?== ?.__main__|\brequire\.main ?===?|\bimport\.meta\.main\b|version_info"
_UNREACHABLE = r"(?i)(?:raise|throw|panic|assert False).{0,40}unreachable|(?:\w+\.)?assert_?never\("
_PROVES_IT_UNREACHABLE = r"(?:const|let) \w+: never =|.{1,60} satisfies never\b"
_HANDS_THE_ERROR_ON = r"return (?:[^()]*, )?(?:err|(?:fmt\.Errorf|errors\.Wrapf?)\(.*\berr\b.*\))"

_WRITES_A_LOG = (
    r"(?i)(?:\w+\.)?_?(?:log|logger|logging|slog|console)\.(?:getLogger\.)?(?:trace|debug|info|warn\w*|error|exception)f?"
    r"|debug|log\.Print\w*"
)

_EXPORT = re.compile(rb"^(?:export|pub) ")
_LINKS_FILES = (
    r"(?:const|let|var) [\w{}, ]+ = require\([^()]*\);?|module\.exports = (?:\w+|\{[\w, ]*\});?|export (?:type )?[{*].*"
    r"|__all__ = .*|(?:pub )?mod \w+;|require(?:_relative)? \S+|.use strict.;?"
)
_LINKING = set(
    "from import as const let var require module exports export type __all__ pub mod use crate super".split()
)

_DECLARATIONS = syntax_tree.NAMED_FUNCTIONS | syntax_tree.CLASSES
_DECLARATIONS |= {"struct_item", "enum_item", "enum_variant", "type_spec", "field_declaration", "property_signature"}
_DECLARATIONS |= {"default_parameter", "typed_default_parameter", "keyword_parameter", "type_alias_declaration"}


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
        return node.type in syntax_tree.NAMED_FUNCTIONS and node.start_byte in self._untouched[source]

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
    for node in walk(source.root, stop_at=lambda node: node.type in syntax_tree.NAMED_FUNCTIONS):
        if node.type in syntax_tree.NAMED_FUNCTIONS:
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
        elif node.type in syntax_tree.COMMENTS:
            if re.match(_DIRECTIVE, source.bytes_of(node)):
                yield 0, source.bytes_of(node).strip()
        elif node.type in syntax_tree.STRINGS or (not node.child_count and node != source.root):
            yield depth, _word(source, node)
        elif node.type in syntax_tree.PARENTHESES:
            waiting += [(depth, part) for part in reversed(parts(node))]
        elif not is_docstring(node):
            waiting += [(depth + 1, part) for part in reversed(_meaningful_children(node))]


def _word(source: Source, leaf: Node) -> bytes:
    if leaf.type in syntax_tree.STRINGS:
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
    optional = {",", ";", "(", ")"} if node.type in syntax_tree.IMPORTS else {",", ";"}
    return [part for part in children if part.type not in optional]


def only_moved(code: Sequence[Version]) -> set[str]:
    """The files that only gave whole definitions to each other, or that only import them from their new place."""
    if len(code) < 2 or not _share_a_line(code):
        return set()
    layouts = {path: (_layout(path, before), _layout(path, after)) for path, before, after in code}
    lost: Counter[_Definition] = Counter()
    gained: Counter[_Definition] = Counter()
    for old, new in layouts.values():
        lost += Counter(old.definitions) - Counter(new.definitions)
        gained += Counter(new.definitions) - Counter(old.definitions)
    moved = {definition for definition in lost if lost[definition] == gained[definition]}
    if not moved:
        return set()
    # A new import has to be one that the moved code took along, or one that leads to it.
    known_words = {word for old, _ in layouts.values() for word in old.linking_words}
    known_words.update(definition.name for definition in moved)
    known_words.update(word for path in layouts for word in re.findall(r"\w+", path))
    found = set()
    for path, (old, new) in layouts.items():
        stayed_before = [each for each in old.definitions if each not in moved]
        stayed_after = [each for each in new.definitions if each not in moved]
        if stayed_before == stayed_after and old.is_read and new.is_read and new.linking_words <= known_words:
            found.add(path)
    return found


def _share_a_line(code: Sequence[Version]) -> bool:
    """Whether a line may have gone from one file to another. This spares most changes a second parse."""
    lost: set[bytes] = set()
    gained: set[bytes] = set()
    for _, before, after in code:
        old, new = (set((text or b"").splitlines()) for text in (before, after))
        lost |= old - new
        gained |= new - old
    return not {line.strip() for line in lost}.isdisjoint(_EXPORT.sub(b"", line).strip() for line in gained)


class _Definition(NamedTuple):
    name: str
    checksum: int


class _Layout(Struct):
    """What stands at the top level of a file."""

    definitions: list[_Definition] = []
    linking_words: set[str] = set()  # The names in its imports and exports.
    is_read: bool = True


def _layout(path: str, text: bytes | None) -> _Layout:
    source = parse(path, text or b"")
    if source is None:
        return _Layout(is_read=False)
    layout = _Layout()
    for node in parts(source.root):
        if node.type in syntax_tree.IMPORTS or re.fullmatch(_LINKS_FILES, source.label(node)):
            layout.linking_words |= set(re.findall(r"\w+", source.bytes_of(node).decode(errors="replace"))) - _LINKING
        elif not is_docstring(node):
            declared = node.child_by_field_name("declaration") or node  # It may have to be exported now.
            words = tuple(token for token in tokens(source, declared) if token[1] != b"pub")
            names = re.findall(r"(\w+) ?[(=:{<]", source.label(declared.child_by_field_name("definition") or declared))
            layout.definitions.append(_Definition(names[0] if names else "", hash(words)))
    return layout


def changed_statements(code: Iterable[Version]) -> dict[str, list[Statement]]:
    """Each file's statements that are new or altered, and that a test could be expected to run.

    Declarations, imports, logging and code that only moved are left out, and so is what `is_out_of_reach` names.
    """
    removed: Counter[tuple[bytes, ...]] = Counter()
    written = []
    for path, before, after in code:
        old, new = _differing_statements(path, before, after)
        removed.update(each.words for each in old)
        written += [(path, each.words, each.statement()) for each in new if each.needs_a_test()]
    found: dict[str, list[Statement]] = {}
    for path, words, statement in sorted(written, key=lambda each: (each[0], each[2].line, each[2].column)):
        removed[words] -= 1
        if removed[words] < 0:  # It did not come from another file.
            found.setdefault(path, []).append(statement)
    return found


def _differing_statements(path: str, before: bytes | None, after: bytes | None) -> tuple[list["_Placed"], ...]:
    """Those that only the old version has, and those that only the new one has."""
    edit = read_edit(path, before, after)
    if edit is None:
        return [], []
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
    return old, new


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
    return [arm for arm in arms if arm.type in _COMPUTES and not re.fullmatch(_ONLY_CONVERTS, arm.text or b"")]


def _unbraced_bodies(node: Node) -> list[Node]:
    """JavaScript's `if (a) throw b` and `() => a` hold a statement that is in no block."""
    if node.type == "else_clause":
        return parts(node)
    if node.type == "if_statement":
        return node.children_by_field_name("consequence")
    if node.type == "arrow_function" or node.type in syntax_tree.LOOPS:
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

    def needs_a_test(self) -> bool:
        return not (writes_a_log(self.source, self.node) or is_out_of_reach(self.source, self.node))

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
    while before is not None and before.type in syntax_tree.COMMENTS:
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


def writes_a_log(source: Source, statement: Node) -> bool:
    is_a_call = unwrapped(statement).type in syntax_tree.CALLS
    return is_a_call and re.fullmatch(_WRITES_A_LOG, dotted_name(source, statement)) is not None


# Code that no test on one machine can be expected to run.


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
        if outer.type in syntax_tree.HANDLERS and re.match(
            r"except \(?(?:Import|ModuleNotFound)Error", source.label(outer)
        ):
            return True
        if outer.type in syntax_tree.BRANCHES and _depends_on_the_machine(source, outer, statement):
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
    branch = next((outer for outer in ancestors(statement) if outer.type in syntax_tree.BRANCHES), None)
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
    if (
        function is None
        or statement.type not in syntax_tree.THROWS
        or statements_in(parts(function)[-1]) != [statement]
    ):
        return False
    is_method = any(outer.type in syntax_tree.CLASSES and outer != source.root for outer in ancestors(function))
    return (
        is_method and re.search(r"(?i)not ?implemented|abstract|subclass|overrid", source.label(statement)) is not None
    )


# The names that a change removes from the code. A test that used one may rightly go with it.


def removed_names(code: Iterable[Version]) -> set[str]:
    """What was declared before, as a function, class, field, option or constant, and is now declared nowhere."""
    removed: set[str] = set()
    remaining: set[str] = set()
    for path, before, after in code:
        edit = read_edit(path, before, after)
        if edit is not None:
            removed |= _declared(edit.old, edit.old_nodes)
            remaining |= _declared(edit.new, edit.new_nodes)
    return removed - remaining


def _declared(source: Source, nodes: list[Node]) -> set[str]:
    names = set()
    for node in nodes:
        if node.type in _DECLARATIONS:
            names.add(source.field(node, "name"))
        elif node.type in syntax_tree.BINDINGS and parts(node) and enclosing_function(node) is None:
            names.add(source.field(node, "name") or source.label(parts(node)[0]))
    return {name.rstrip("?!=") for name in names if re.fullmatch(r"\w{2,}[?!=]?", name)}
