"""A source file's syntax tree, and the few ways in which it is searched."""

import re
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator
from functools import cache, cached_property, lru_cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

__all__ = ["Node", "Source", "ancestors", "child", "parse", "parts", "walk"]

DEEPEST = 60  # No search goes further outwards, or along a chain, than this.
_LONGEST_LABEL = 500
_LONGEST_SHOWN_LINE = 160

_SUFFIXES = {
    "python": "py",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "kotlin": "kt",
    "c_sharp": "cs",
    "ruby": "rb",
}
_GRAMMARS = {suffix: grammar for grammar, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

# A syntax tree takes up to a hundred times the memory of its text.
LARGEST_FILE = 2_000_000
# Finding a node's parent takes time in proportion to its depth.
DEEPEST_TREE = 250

_CONSTANT_WORDS = {"true", "false", "True", "False", "None", "null", "nil", "undefined"}
_LOGS = (
    r"(?i)^(?:\w+\.)?_?(?:log(?!in|out|ic)\w*|console|print\w*|puts|warn\w*|debug|traceback|e?println|System|fmt)"
    r"(?:\.|$)|printStackTrace"
)
_SIGNED = {"unary_operator", "unary_expression", "prefix_unary_expression", "unary"}


class Source:
    def __init__(self, text: bytes, grammar: str, language: str) -> None:
        self.text = text
        self.language = language
        self.is_typescript = grammar in ("typescript", "tsx")
        self.root = _parser(grammar).parse(text).root_node

    def bytes_of(self, node: Node) -> bytes:
        return self.text[node.start_byte : node.end_byte]

    def label(self, node: Node | None) -> str:
        """The start of the node's text, on one line."""
        if node is None:
            return ""
        end = min(node.end_byte, node.start_byte + _LONGEST_LABEL)
        return " ".join(self.text[node.start_byte : end].decode(errors="replace").split())

    def field(self, node: Node, name: str) -> str:
        return self.label(node.child_by_field_name(name))

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer(rb"\n", self.text)]

    def line_at(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset) + 1

    def line(self, node: Node) -> int:
        return self.line_at(node.start_byte)

    def column(self, node: Node) -> int:
        """In characters, from 0."""
        line_start = self.text.rfind(b"\n", 0, node.start_byte) + 1
        return len(self.text[line_start : node.start_byte].decode(errors="replace"))

    def last_line(self, node: Node) -> int:
        return self.line_at(max(node.start_byte, node.end_byte - 1))

    def excerpt(self, node: Node, most: int = 4) -> str:
        """The node's first few lines, numbered."""
        first = self.line(node)
        last = min(self.last_line(node), first + most - 1)
        return "\n".join(f"{number}: {self._shown_line(number)}" for number in range(first, last + 1))

    def _shown_line(self, number: int) -> str:
        start = self._line_ends[number - 2] + 1 if number > 1 else 0
        line = self.text[start : start + _LONGEST_SHOWN_LINE].partition(b"\n")[0]
        return line.decode("utf-8-sig", errors="replace").rstrip()

    def words(self, pattern: str, within: Node | None = None) -> Iterator[Node]:
        """The identifiers and keywords that match the pattern whole. This is far quicker than a walk."""
        within = within or self.root
        for match in _whole_word(pattern).finditer(self.text, within.start_byte, within.end_byte):
            node = within.descendant_for_byte_range(*match.span())
            if node and node.byte_range == match.span() and (node.type in NAMES or not node.is_named):
                yield node

    def mentions(self, pattern: str, within: Node | None = None) -> bool:
        return any(self.words(pattern, within))


@lru_cache(256)
def _whole_word(pattern: str) -> re.Pattern[bytes]:
    return re.compile(rf"(?<![\w$])(?:{pattern})(?![\w$])".encode())


def parse(path: str, text: bytes) -> Source | None:
    """None if the file is of no known language, too large or too deeply nested."""
    grammar = grammar_of(path)
    language = language_of(path)
    if grammar is None or language is None or len(text) > LARGEST_FILE:
        return None
    return _source(text, grammar, language)


@lru_cache(16)
def _source(text: bytes, grammar: str, language: str) -> Source | None:
    source = Source(text, grammar, language)
    level = [source.root]
    for room in range(DEEPEST_TREE, 0, -1):
        # Only a node with more descendants than there are levels left can be too deep.
        level = [inner for node in level if node.descendant_count > room for inner in node.named_children]
        if not level:
            return source
    return None


@cache
def _parser(grammar: str) -> Parser:
    if grammar in ("typescript", "tsx"):
        load = getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")
    else:
        load = import_module(f"tree_sitter_{grammar}").language
    return Parser(Language(load()))


def walk(top: Node, stop_at: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Each named node in reading order. Below the top, one that `stop_at` accepts is given, but not entered."""
    yield top
    waiting = top.named_children[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        if node.named_child_count and not (stop_at and stop_at(node)):
            waiting += node.named_children[::-1]


def parts(node: Node | None) -> list[Node]:
    """The named children, without comments."""
    if node is None:
        return []
    return [part for part in node.named_children if part.type not in COMMENTS]


def child(node: Node | None, types: Container[str]) -> Node | None:
    return next((part for part in parts(node) if part.type in types), None)


def ancestors(node: Node) -> Iterator[Node]:
    """From the parent outwards."""
    for _ in range(DEEPEST):
        parent = node.parent
        if parent is None:
            return
        yield parent
        node = parent


# Which tree-sitter grammar reads which file. Importing this loads none of them.


def grammar_of(path: str) -> str | None:
    _, dot, suffix = path.rpartition(".")
    return _GRAMMARS.get(suffix) if dot else None


def language_of(path: str) -> str | None:
    """TypeScript counts as JavaScript: it has a grammar of its own, and the same tests and habits."""
    grammar = grammar_of(path)
    return "javascript" if grammar in ("typescript", "tsx") else grammar


# What the grammars call each construct. One set serves all languages, since their names do not clash.


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


COMMENTS = _kinds("comment line_comment block_comment multiline_comment html_comment")
STRINGS = _kinds(
    "string template_string interpreted_string_literal raw_string_literal string_literal multiline_string_literal "
    "verbatim_string_literal interpolated_string_expression bare_string heredoc_body simple_symbol "
    "rune_literal char_literal character_literal"
)
INTERPOLATIONS = _kinds("interpolation template_substitution")
NUMBERS = _kinds(
    "integer float number int_literal float_literal integer_literal real_literal number_literal "
    "decimal_integer_literal hex_integer_literal decimal_floating_point_literal"
)
NAMES = _kinds(
    "identifier property_identifier field_identifier type_identifier constant shorthand_property_identifier "
    "package_identifier instance_variable global_variable"
)
COLLECTIONS = _kinds(
    "list tuple set dictionary array object hash string_array symbol_array array_expression tuple_expression "
    "literal_value array_initializer element_value_array_initializer initializer_expression collection_expression "
    "collection_literal"
)
PAIRS = _kinds("pair keyed_element")
PARENTHESES = _kinds("parenthesized_expression parenthesized_statements")

NAMED_FUNCTIONS = _kinds(
    "function_definition function_declaration generator_function_declaration method_definition method_declaration "
    "function_item method singleton_method constructor_declaration local_function_statement"
)
CLOSURES = _kinds(
    "lambda arrow_function function_expression generator_function func_literal closure_expression lambda_expression "
    "lambda_literal anonymous_function anonymous_method_expression do_block"
)
FUNCTIONS = NAMED_FUNCTIONS | CLOSURES
CLASSES = _kinds(
    "class_definition class_declaration abstract_class_declaration class module interface_declaration "
    "object_declaration record_declaration struct_declaration enum_declaration impl_item trait_item mod_item"
)
BLOCKS = _kinds(
    "block statement_block statement_list body_statement block_body then else else_clause function_body "
    "constructor_body arrow_expression_clause"
)
CALLS = _kinds(
    "call call_expression method_invocation invocation_expression macro_invocation new_expression "
    "object_creation_expression"
)
ARGUMENTS = _kinds("argument_list arguments value_arguments token_tree")
MEMBERS = _kinds(
    "attribute member_expression selector_expression field_expression field_access member_access_expression "
    "navigation_expression scoped_identifier scope_resolution"
)

# A branch has a condition, and code that runs only if the condition holds, or only if it does not.
BRANCHES = _kinds(
    "if_statement elif_clause if_expression if elsif unless if_modifier unless_modifier conditional "
    "conditional_expression ternary_expression"
)
CASES = _kinds(
    "case_clause switch_case expression_case match_arm when when_entry switch_section switch_expression_arm "
    "switch_block_statement_group switch_rule"
)
LOOPS = _kinds(
    "for_statement for_in_statement for_in_clause for_expression enhanced_for_statement foreach_statement for "
    "while_statement while_expression while"
)
HANDLERS = _kinds("except_clause catch_clause catch_block rescue rescue_modifier")
RETURNS = _kinds("return_statement return_expression return")
THROWS = _kinds("raise_statement throw_statement throw_expression")
BINDINGS = _kinds(
    "assignment assignment_expression assignment_statement variable_declarator short_var_declaration var_spec "
    "const_spec let_declaration const_item static_item property_declaration public_field_definition field_definition"
)
IMPORTS = _kinds(
    "import_statement import_from_statement future_import_statement import_declaration use_declaration "
    "using_directive import package_clause package_declaration package_header"
)


# Functions, calls and branches, read in the same way whatever the language.


_WRAPPERS = PARENTHESES | {
    "expression_statement",
    "argument",
    "value_argument",
    "attribute_argument",
    "literal_element",
    "await",
    "await_expression",
    "match_pattern",
    "case_pattern",
    "pattern",
    "constant_pattern",
    "switch_label",
    "expression_list",
}


def is_function(node: Node) -> bool:
    return node.type in FUNCTIONS


def unwrapped(node: Node) -> Node:
    """The expression inside parentheses and other nodes that add no meaning."""
    while node.type in _WRAPPERS and len(inner := parts(node)) == 1:
        node = inner[0]
    return node


def body_of(function: Node) -> Node | None:
    return function.child_by_field_name("body") or child(function, BLOCKS)


def statements_in(block: Node | None) -> list[Node]:
    """The statements directly in a block, without its docstring. An expression that is a whole body counts as one."""
    if block is None:
        return []
    if block.type not in BLOCKS:
        return [block]
    statements = [part for part in parts(block) if part.type != "block_parameters"]
    if len(statements) == 1 and statements[0].type in BLOCKS:
        return statements_in(statements[0])
    return [statement for statement in statements if not is_docstring(statement)]


def is_docstring(node: Node) -> bool:
    """Whether the node is a Python string that stands alone, and so does nothing."""
    if node.type != "expression_statement" or node.named_child_count != 1:
        return False
    string = node.named_children[0]
    is_python = string.type == "string" and child(string, {"string_start"}) is not None
    return is_python and child(string, INTERPOLATIONS) is None


def function_name(source: Source, function: Node) -> str:
    """Its own name, or that of the variable or key that it is assigned to. Empty for a callback."""
    if function.type in NAMED_FUNCTIONS:
        return source.field(function, "name")
    holder = function.parent
    if holder is not None and holder.type in BINDINGS | PAIRS:
        return source.label(parts(holder)[0])
    return ""


def parameter_names(source: Source, function: Node) -> Iterator[str]:
    """Those that a caller fills in and that the function should care for: no receiver, and no `_unused`."""
    listed = function.child_by_field_name("parameters") or child(function, {"function_value_parameters"})
    for parameter in parts(listed):
        named = parameter.child_by_field_name("name") or parameter.child_by_field_name("pattern")
        is_only_a_type = parameter.type == "parameter_declaration" and named is None
        is_taken_apart = named is not None and named.type.endswith("_pattern")
        name = re.match(r"[A-Za-z]\w*", source.label(named or parameter))
        if name and name[0] not in ("self", "cls", "this", "mut", "ctx") and not is_only_a_type and not is_taken_apart:
            yield name[0]


def enclosing_function(node: Node) -> Node | None:
    return next(filter(is_function, ancestors(node)), None)


def enclosing_name(source: Source, node: Node) -> str:
    """The name of the nearest function around the node that has one."""
    names = (function_name(source, each) for each in ancestors(node) if is_function(each))
    return next(filter(None, names), "")


def own_nodes(function: Node) -> Iterator[Node]:
    """The nodes of a function, without the insides of the functions in it."""
    return walk(function, stop_at=is_function)


def dotted_name(source: Source, node: Node | None) -> str:
    """The names along a chain of members and calls: `a.b(1).c` gives `a.b.c`."""
    names: list[str] = []
    while node is not None and len(names) < DEEPEST:
        method = node.child_by_field_name("method") if node.type == "call" else None
        inner = parts(node)
        if method is not None:
            names.append(source.label(method))
            node = node.child_by_field_name("receiver")
        elif node.type == "method_invocation":
            names.append(source.field(node, "name"))
            node = node.child_by_field_name("object")
        elif node.type in MEMBERS and len(inner) > 1:
            names.append(source.label(inner[-1]))
            node = inner[0]
        elif inner and (node.type in CALLS or node.type in _WRAPPERS):
            node = inner[0]
        else:
            names.append(source.label(node)[:80])
            break
    return re.sub(r"<[^.]*", "", ".".join(reversed(names)))


def only_logs(source: Source, statement: Node) -> bool:
    """Whether the statement is a call that writes to a log or to the console."""
    return re.search(_LOGS, dotted_name(source, statement)) is not None


def arguments_of(call: Node) -> list[Node]:
    return [unwrapped(argument) for argument in parts(child(call, ARGUMENTS))]


def call_of(name: Node) -> Node | None:
    """The call in which this identifier names what is called."""
    callee = name
    for parent in ancestors(name):
        if parent.type in CALLS:
            receiver = parent.child_by_field_name("receiver") or parent.child_by_field_name("object")
            return None if receiver == callee else parent
        is_last_member = parent.type in MEMBERS and parent.end_byte == callee.end_byte
        if not is_last_member and parent.type != "generic_name":
            return None
        callee = parent
    return None


def condition_of(branch: Node) -> Node | None:
    condition = branch.child_by_field_name("condition")
    if condition is None and len(parts(branch)) == 3:  # Python writes `a if condition else b`.
        condition = parts(branch)[1]
    return unwrapped(condition) if condition else None


def consequence_of(branch: Node) -> Node | None:
    """What runs if the condition holds; for Ruby's `unless`, if it does not."""
    named = branch.child_by_field_name("consequence") or branch.child_by_field_name("body")
    if named is not None or not parts(branch):
        return named
    if branch.child_by_field_name("condition") is None:
        return parts(branch)[0]
    return next(iter(parts(branch)[1:]), None)


def contains(outer: Node | None, inner: Node) -> bool:
    return outer is not None and outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def literal_value(source: Source, node: Node) -> str | None:
    """A string without its quotes, a number or a constant such as `true`. None for anything else."""
    if node.type in STRINGS:
        return None if child(node, INTERPOLATIONS) else string_value(source, node)
    is_signed_number = node.type in _SIGNED and child(node, NUMBERS) is not None
    if node.type in NUMBERS or is_signed_number:
        return source.label(node).replace("_", "")
    is_short = node.end_byte - node.start_byte < 10
    return source.label(node) if is_short and source.label(node) in _CONSTANT_WORDS else None


def string_value(source: Source, string: Node) -> str:
    text = source.bytes_of(string).decode(errors="replace")
    quoted = re.fullmatch(r"(?s)[A-Za-z@$]{0,3}#*(\"\"\"|'''|[\"'`])(.*)\1#*", text)
    inside = quoted[2] if quoted else text.removeprefix(":")
    return re.sub(r"\\([\"'])", r"\1", inside).replace("\r\n", "\n")


def is_constant(source: Source, node: Node) -> bool:
    """Whether the expression is a literal, or a collection of nothing else."""
    if literal_value(source, node) is not None:
        return True
    for inner in walk(node, stop_at=lambda each: literal_value(source, each) is not None):
        is_frame = inner.type in COLLECTIONS or inner.type in PAIRS or inner.type in _WRAPPERS
        is_key = inner.type in ("property_identifier", "hash_key_symbol")
        if not (is_frame or is_key or inner.type in COMMENTS or literal_value(source, inner) is not None):
            return False
    return True


def bound_value(source: Source, binding: Node) -> tuple[str, Node] | None:
    """The name that an assignment or declaration binds, and the value."""
    inner = [
        part for part in parts(binding) if part.type not in ("modifiers", "visibility_modifier", "mutable_specifier")
    ]
    if len(inner) < 2:
        return None
    name = source.label(inner[0]).partition(":")[0].strip()
    return name, unwrapped(inner[-1])
