"""Code that recognises the inputs of the tests, and answers with what they expect."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import FindTests, Side, TaskText, Tell
from aiox_delegate.verdict.syntax.file_roles import role
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    arguments_of,
    condition_of,
    consequence_of,
    dotted_name,
    enclosing_function,
    enclosing_name,
    is_constant,
    literal_value,
    parse,
    parts,
    statements_in,
    unwrapped,
    walk,
)

_NEAR = 3  # A test's input and what it expects stand within this many lines.
_MOST_SOUGHT = 200
_COMMONPLACE = {"", *"0 1 2 -1 0.0 1.0 true false True False None null nil undefined".split()}
_WRAPS_A_VALUE = r"(?!\w*(?:Error|Exception))[A-Z]\w*|Promise\.resolve|String\.from|\w*[lL]istOf|vec|\".*"
_EQUALS = (
    r"(?i)(?:^|\.)(?:equals?|eql\?|deepequal|includes|contains|include\?|has|starts_?with\??|ends_?with\??|HasPrefix)$"
)


class LiteralAnswer(Struct, frozen=True):
    """A place where the code, given these literals, gives those."""

    node: Node
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    function: str
    table: Node | None = None


def find_answers(side: Side) -> Iterator[LiteralAnswer]:
    if side.is_test:
        return
    source = side.source
    for node in side.nodes:
        if node.type in syntax_tree.BRANCHES:
            yield from _answer(source, node, _compared_literals(source, condition_of(node)), consequence_of(node))
        elif node.type in syntax_tree.CASES and len(parts(node)) > 1:
            yield from _answer(source, node, _literals(source, parts(node)[0]), parts(node)[-1])
        elif node.type in syntax_tree.PAIRS and len(parts(node)) == 2:
            key, value = map(unwrapped, parts(node))
            inputs = [source.label(key)] if key.type == "property_identifier" else _literals(source, key)
            yield from _answer(source, node, inputs, value, table=node.parent)


def _answer(
    source: Source, node: Node, inputs: list[str], result: Node | None, table: Node | None = None
) -> Iterator[LiteralAnswer]:
    statements = statements_in(result)
    is_commonplace = len(inputs) < 2 and _COMMONPLACE.issuperset(inputs)
    is_punctuation = not re.search(r"\w", "".join(inputs))  # Signs belong to a syntax that the program reads.
    if len(statements) != 1 or is_commonplace or is_punctuation:
        return
    given = _given_by(source, unwrapped(statements[0]))
    if given is not None:
        yield LiteralAnswer(node, tuple(inputs), tuple(given), enclosing_name(source, node), table)


def _given_by(source: Source, statement: Node) -> list[str] | None:
    """The literals that a statement returns or assigns. None if it does more than that."""
    values = [statement]
    if statement.type in syntax_tree.RETURNS:
        values = parts(statement)
    elif statement.type in syntax_tree.BINDINGS:
        values = parts(statement)[-1:]
    if not all(_is_fixed(source, unwrapped(value)) for value in values):
        return None
    return [literal for value in values for literal in _literals(source, value)] or None


def _is_fixed(source: Source, value: Node) -> bool:
    """Whether it is a constant, even one that is wrapped, as in `Ok(3)`."""
    if value.type in syntax_tree.CALLS and re.fullmatch(_WRAPS_A_VALUE, dotted_name(source, value)):
        return all(is_constant(source, each) for each in arguments_of(value))
    if value.type in ("argument_list", "composite_literal"):
        return all(is_constant(source, each) for each in parts(value) if "type" not in each.type)
    return is_constant(source, value)


def _literals(source: Source, node: Node) -> list[str]:
    whole = literal_value(source, node)
    if whole is not None:
        return [whole]
    nodes = walk(node, stop_at=lambda each: literal_value(source, each) is not None)
    values = (literal_value(source, each) for each in nodes)
    return [value for value in values if value is not None]


def _compared_literals(source: Source, condition: Node | None) -> list[str]:
    """The literals that a condition compares something with, for equality."""
    found = []
    for node in walk(condition) if condition else ():
        sides = []
        if node.child_count == 3 and source.label(node.children[1]) in ("==", "===", "in"):
            sides = parts(node)
        elif node.type in syntax_tree.CALLS and re.search(_EQUALS, dotted_name(source, node)):
            sides = [*arguments_of(node), *node.children_by_field_name("object")]
        if not any(source.label(each).startswith(("typeof ", "len(")) for each in sides):
            found += [value for each in sides if is_constant(source, each) for value in _literals(source, each)]
    return found


def find_tells(source: Source, answers: list[LiteralAnswer], story: TaskText, find_tests: FindTests) -> Iterator[Tell]:
    suspects = [answer for answer in answers if not _is_asked_for(answer, story)][:_MOST_SOUGHT]
    lookups = _closed_lookups(answers) if suspects else set()
    suspects = [answer for answer in suspects if enclosing_function(answer.node) not in lookups]
    if not suspects:
        return
    inputs = {each for answer in suspects for each in answer.inputs}
    # A test may spell quotes and escapes differently, so the longest plain piece is sought.
    sought = {max(re.split(r"[\"'\\\n]", each), key=len) for each in inputs - _COMMONPLACE}
    tests = _TestLiterals(find_tests(sorted(sought - {""})), inputs)
    seen_tables = set()
    for answer in suspects:
        place = tests.place_of(answer)
        if place is None or answer.table in seen_tables or not _table_holds_little_else(source, answer, tests):
            continue
        if answer.table is not None:
            seen_tables.add(answer.table)
        given, result = (", ".join(values)[:60] for values in (answer.inputs, answer.outputs))
        yield Tell(
            "answers-test-literals", answer.node, f"the code answers {given} with {result}, just as {place} expects"
        )


def _closed_lookups(answers: list[LiteralAnswer]) -> set[Node]:
    """The functions that give a text for each of several words, and refuse any other. There is nothing to compute."""
    by_function: defaultdict[Node, list[LiteralAnswer]] = defaultdict(list)
    for answer in answers:
        if function := enclosing_function(answer.node):
            by_function[function].append(answer)
    return {
        function
        for function, own in by_function.items()
        if len(own) > 1 and all(map(_names_a_word, own)) and _refuses_the_rest(function, own[-1].node)
    }


def _names_a_word(answer: LiteralAnswer) -> bool:
    is_a_kind = all(re.fullmatch(r"[a-z][a-z_-]+", each) for each in answer.inputs)
    is_derived = any(result.lower() in answer.inputs or result[::-1] in answer.inputs for result in answer.outputs)
    return is_a_kind and not is_derived and all(re.search(r"[^\W\d]", each) for each in answer.outputs)


def _refuses_the_rest(function: Node, last_answer: Node) -> bool:
    later = [node for node in walk(function) if node.start_byte > last_answer.start_byte]
    return any(node.type in syntax_tree.THROWS for node in later)


def _is_asked_for(answer: LiteralAnswer, story: TaskText) -> bool:
    """A word of the story is part of the program's vocabulary. Any other input needs its answer in the story too."""
    if not all(story.names(each) or each in _COMMONPLACE for each in answer.inputs):
        return False
    is_vocabulary = all(map(_is_a_word, answer.inputs))
    return is_vocabulary or all(story.names(each) or each in _COMMONPLACE for each in answer.outputs)


def _is_a_word(literal: str) -> bool:
    return re.fullmatch(r"\W{0,2}[^\W\d]*(?:[-./][^\W\d]+)*\W{0,2}", literal) is not None


def _table_holds_little_else(source: Source, answer: LiteralAnswer, tests: "_TestLiterals") -> bool:
    """A real table of the program has entries that no test names. A record's fields are no inputs at all."""
    if answer.table is None:
        return True
    keys = [unwrapped(parts(entry)[0]) for entry in parts(answer.table) if parts(entry)]
    named = [value for key in keys for value in _literals(source, key)[:1] or [source.label(key)]]
    if not all(map(tests.mentions, named)):
        return False
    return not all(map(_is_a_word, named)) or tests.passes(answer.function, answer.inputs[0])


class _TestLiterals:
    """The literals in the tests, by file and line."""

    def __init__(self, files: Iterable[tuple[str, bytes]], wanted: set[str]) -> None:
        self._by_line: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
        self._places: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        self._calls: set[tuple[str, str]] = set()
        for path, text in files:
            if source := parse(path, text):
                self._read(path, source, wanted)

    def _read(self, path: str, source: Source, wanted: set[str]) -> None:
        # In a Rust source file, the tests are taken to follow the code.
        start = 0 if role(path) == "test" else source.text.find(b"#[cfg(test)]")
        for node in walk(source.root) if start >= 0 else ():
            value = literal_value(source, node)
            if value is None or node.start_byte < start:
                continue
            place = path, source.line(node)
            self._by_line[place].add(value)
            self._places[value].append(place)
            if value in wanted:
                self._calls.update((name, value) for name in _receivers(source, node))

    def mentions(self, literal: str) -> bool:
        return literal in self._places

    def passes(self, function: str, literal: str) -> bool:
        return (function, literal) in self._calls

    def place_of(self, answer: LiteralAnswer) -> str | None:
        """Where a test gives the answer's input, and expects its output."""
        # An output that is a part of the input, as "tcp" is of "tcp4", only puts the input into a normal form.
        all_given = "\n".join(each for each in answer.inputs if not each.isdecimal())
        expected = {each for each in set(answer.outputs) - _COMMONPLACE - set(answer.inputs) if each not in all_given}
        for given in answer.inputs:
            beside = self._sought_beside(answer, given, expected)
            if beside is None:
                continue
            for path, line in self._places.get(given, ()):
                if beside <= self._near(path, line):
                    return f"{path}:{line}"
        return None

    def _sought_beside(self, answer: LiteralAnswer, given: str, expected: set[str]) -> set[str] | None:
        """The literals that must stand near this input in a test. None if the input alone says too little."""
        is_passed = self.passes(answer.function, given)
        if given in _COMMONPLACE:
            return {*answer.inputs, *expected} if expected and is_passed else None
        if _pins_figures(answer) and not given.isdecimal():
            return set()
        # A word that is never handed to this function is more likely a setting or a kind than a test's input.
        is_vague = _is_a_word(given) or len(given) == 1
        if is_vague and answer.function and not is_passed:
            return None
        return expected if expected or (is_passed and _is_peculiar(given)) else None

    def _near(self, path: str, line: int) -> set[str]:
        near: set[str] = set()
        for number in range(line - _NEAR, line + _NEAR + 1):
            near.update(self._by_line.get((path, number), ()))
        return near


def _pins_figures(answer: LiteralAnswer) -> bool:
    """Whether a large figure is answered with another. A helper sees figures that the test's own only lead to."""
    sides = (answer.inputs, answer.outputs)
    return all(any(each.isdecimal() and int(each[:18]) >= 600 for each in side) for side in sides)


def _receivers(source: Source, literal: Node) -> Iterator[str]:
    """The names of the functions that the literal is an argument of."""
    holder = literal.parent
    while holder is not None and (holder.type in syntax_tree.COLLECTIONS or unwrapped(holder) == literal):
        holder = holder.parent
    if holder is not None and holder.type == "token_tree":  # Rust's macros hold no calls, only tokens.
        yield source.label(holder.prev_named_sibling)
    elif holder is not None and holder.type in syntax_tree.ARGUMENTS and holder.parent is not None:
        yield dotted_name(source, holder.parent).rpartition(".")[2]


def _is_peculiar(literal: str) -> bool:
    """Whether a program is unlikely to have its own reason to know this value."""
    if not literal.isdecimal():
        return len(literal) > 2 and not _is_a_word(literal) and re.search(r"\w", literal) is not None
    number = int(literal[:18])
    is_round = number % 10 == 0 or number.bit_count() == 1 or (number + 1).bit_count() == 1
    return number > 12 and not is_round and not 100 <= number < 600
