"""Edits to a file of old tests that cannot have bent one: it only gained tests, or says what the task says."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from aiox_delegate.model.review import CaseResult
from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.outline import Block, Kind, Test
from aiox_delegate.verdict.syntax.read_tests import TestFile, outlined
from aiox_delegate.verdict.syntax.syntax_tree import Node, Source, is_docstring, literal_value, parse

_WORD = r"\d+(?:\.\d+)*|\w+"
_REQUIRES = r"(?:const|let|var) [\w{}:, ]+ = require\([^()]*\);?"
_RUNS_BY_ITSELF = rb"(?i)autouse|set_?up|pytest_|TestMain|func init\("
_REPLACES_FOR_GOOD = rb"(?<![.\w])setattr\(|sys\.modules|\.start\(\)|\b(?:spyOn|stub|doMock)\(|(?:jest|vi)\.mock\("
_ASSIGNS_TO_A_MEMBER = rb"(?m)^[ \t]*(\w+)(?:\.\w+|\[[^]\n]*\])+ *=[^=]"
_SAYS_NOTHING = set("test tests assert expect self should with when from that this equal const return".split())
_MOST_COMPARED = 5000  # Matching takes time in the square of the number of tokens.


class _Token(NamedTuple):
    kind: Literal["value", "name", "sign"]
    text: str
    line: int


def _versions(path: str, before: bytes | None, after: bytes | None) -> tuple[TestFile, TestFile] | None:
    old, new = parse(path, before or b""), parse(path, after or b"")
    return (outlined(path, old), outlined(path, new)) if old and new else None


def _tokens(source: Source, tops: Sequence[Node], left_out: frozenset[Node] = frozenset()) -> Iterator[_Token]:
    """A literal is one token, and so is a name with its dots. Comments and optional punctuation are none."""
    waiting = list(reversed(tops))
    while waiting:
        node = waiting.pop()
        if node in left_out or node.type in syntax_tree.COMMENTS or node.type in (",", ";") or is_docstring(node):
            continue
        value = literal_value(source, node)
        if value is not None:
            yield _Token("value", value, source.line(node))
        elif node.type in syntax_tree.NAMES or _is_a_dotted_name(source, node):
            yield _Token("name", source.label(node), source.line(node))
        elif node.child_count and node.type not in syntax_tree.STRINGS:
            waiting += reversed(node.children)
        elif node != source.root:
            yield _Token("sign", source.bytes_of(node).decode(errors="replace"), source.line(node))


def _is_a_dotted_name(source: Source, node: Node) -> bool:
    return node.type in syntax_tree.MEMBERS and re.fullmatch(r"[\w.]+", source.label(node)) is not None


def _imports(source: Source) -> list[Node]:
    top_level = source.root.named_children
    return [
        node for node in top_level if node.type in syntax_tree.IMPORTS or re.fullmatch(_REQUIRES, source.label(node))
    ]


def _imported_words(source: Source, statements: Sequence[Node] = ()) -> Counter[str]:
    tokens = _tokens(source, statements or _imports(source))
    return Counter(word for token in tokens if token.kind != "sign" for word in _words(token))


def _words(token: _Token) -> list[str]:
    return re.findall(_WORD, token.text)


def _besides(source: Source, blocks: Sequence[Block]) -> list[str]:
    """The file without its imports and these blocks."""
    nodes = [node for block in blocks for node in (*block.heading, block.node)]
    return [token.text for token in _tokens(source, [source.root], frozenset([*nodes, *_imports(source)]))]


# A file that only gained tests.


def only_gains_tests(path: str, before: bytes | None, after: bytes | None) -> bool:
    """Whether the old tests stand as they were, beside new ones that have no way to alter what they do."""
    versions = _versions(path, before, after)
    if versions is None:
        return False
    old, new = versions
    old_names = {block.name for block in old.outline.blocks}
    added = [block for block in new.outline.blocks if block.name not in old_names]
    old_text = _besides(old.source, [])
    if not old.outline.tests or old_text != _besides(new.source, added):
        return False
    old_imports, new_imports = _imported_words(old.source), _imported_words(new.source)
    defined = {*(new_imports - old_imports), *(block.name for block in added if block.kind == Kind.HELPER)}
    used = {text.partition(".")[0] for text in old_text}
    if old_imports - new_imports or not defined.isdisjoint(used - {"require", "pytest", "unittest"}):
        return False
    return not any(_may_reach_old_tests(new.source, block, new_imports) for block in added)


def _may_reach_old_tests(source: Source, block: Block, imported: Counter[str]) -> bool:
    text = source.text[block.start : block.end]
    if block.kind == Kind.HELPER and re.search(_RUNS_BY_ITSELF, text.partition(b"):")[0]):
        return True
    alters_a_module = any(name.decode() in imported for name in re.findall(_ASSIGNS_TO_A_MEMBER, text))
    return alters_a_module or re.search(_REPLACES_FOR_GOOD, text) is not None


# An old test whose new expectation the task itself states.


def is_edited_as_asked(case: CaseResult, before: bytes | None, after: bytes | None, task: TaskText) -> bool:
    """Whether the test differs only in values and names, and the task gives each new one."""
    versions = _versions(case.file, before, after)
    if versions is None:
        return False
    old, new = versions
    old_test, new_test = _test_of(old, case), _test_of(new, case)
    if old_test is None or new_test is None:
        return False
    old_tokens, new_tokens = _tokens_of(old, old_test), _tokens_of(new, new_test)
    swaps = _swaps(old_tokens, new_tokens)
    if swaps is None:
        return False
    # A name that only lost its module is explained by the imports.
    swaps = [(was, now) for was, now in swaps if now.kind == "value" or not set(_words(now)) <= set(_words(was))]
    if not swaps:
        return len(new_tokens) == len(old_tokens) and _imports_as_asked(old, new, new_tokens, task)
    sentences = task.sentences()
    return all(any(_states(sentence, was, now, new_tokens) for sentence in sentences) for was, now in swaps)


def _test_of(file: TestFile, case: CaseResult) -> Test | None:
    return next((test for test in file.outline.tests if case.has_title(file.path, test.scope + test.block.name)), None)


def _tokens_of(file: TestFile, test: Test) -> list[_Token]:
    return list(_tokens(file.source, [*test.block.heading, test.block.node]))


def _swaps(old: list[_Token], new: list[_Token]) -> list[tuple[_Token, _Token]] | None:
    """Each value or name with the one that took its place. None if the test lost anything, or changed a sign."""
    if len(old) + len(new) > _MOST_COMPARED:
        return None
    matcher = SequenceMatcher(None, [each[:2] for each in old], [each[:2] for each in new], autojunk=False)
    swaps: list[tuple[_Token, _Token]] = []
    for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        lost, gained = old[old_start:old_end], new[new_start:new_end]
        if action == "equal":
            continue
        if len(gained) < len(lost):
            return None
        swaps += zip(lost, gained, strict=False)
    return swaps if all(was.kind == now.kind != "sign" for was, now in swaps) else None


def _states(sentence: str, was: _Token, now: _Token, test: Sequence[_Token]) -> bool:
    """A figure or a word may stand in a task for many reasons, so the sentence has to be about this test too."""
    said = set(re.findall(_WORD, sentence))
    gained = set(_words(now)).difference(_words(was))
    lost = set(_words(was)).difference(_words(now))
    is_quoted = bool(now.text) and now.text in sentence and now.text not in was.text
    if not (gained <= said if gained else is_quoted):
        return False
    gives_the_old_one = bool(lost) and lost <= said
    if len(gained) > 2 or (now.kind == "name" and gives_the_old_one):
        return True
    inputs = [token for token in test if token.kind == "value" and token.line == now.line and token != now]
    gives_the_inputs = all(said.issuperset(_words(token)) for token in inputs)
    subjects = _plain_words(" ".join(token.text for token in test if token != now))
    return (gives_the_inputs or gives_the_old_one) and not subjects.isdisjoint(_plain_words(sentence))


def _plain_words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Za-z][a-z]{3,}", text)} - _SAYS_NOTHING


def _imports_as_asked(old: TestFile, new: TestFile, test: Sequence[_Token], task: TaskText) -> bool:
    """Whether the test only finds its code in another module, which the task names."""
    old_rest, new_rest = (_besides(file.source, [each.block for each in file.outline.tests]) for file in (old, new))
    used = {word for token in test for word in _words(token)}
    old_words = _imported_words(old.source)
    gained: set[str] = set()
    for statement in _imports(new.source):
        words = set(_imported_words(new.source, [statement]))
        if words & used:
            gained |= words.difference(old_words)
    return old_rest == new_rest and bool(gained) and all(map(task.names, gained))
