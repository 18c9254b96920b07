"""Tests of `cargo test`, in test files or beside the code."""

import re
from collections.abc import Iterator

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.outline import MODULE, SKIPPED, Block, Kind, Reach, skipped_if, skipped_unless
from aiox_delegate.verdict.syntax.syntax_tree import Node, Source, parse, parts, walk

ASSERTION = r"(?:^|\.)(?:\w*assert\w*|panic|unreachable|(?:check|verify)(?!ed)\w*)$"

_NEVER = r"(?i)(?<!not\()(?:any\(\)|\b(?:false|never|ignore|disabled?)\b)|not\((?:test|all\(\))\)"
_TEST = r"(?:cfg_attr\(.*,)?(?:\w+::)*(?:test|rstest|test_case|test_matrix|quickcheck|proptest|\w+_test)\b"
_FOR_TESTS = r"cfg\((?:all\((?:[^()]*,)?)?test[,)]"


def blocks(source: Source) -> Iterator[Block]:
    for node in walk(source.root, stop_at=lambda each: each.type == "function_item"):
        if node.type in ("source_file", "declaration_list"):
            for heading, item in _items(node):
                yield from _block(source, heading, item)
        elif node.type == "token_tree":
            yield from _tests_in_macro(source, node)


def _items(container: Node) -> Iterator[tuple[tuple[Node, ...], Node]]:
    """Each item, with the attributes before it."""
    heading: list[Node] = []
    for node in parts(container):
        if node.type == "attribute_item":
            heading.append(node)
        else:
            yield tuple(heading), node
            heading = []


def _attribute(source: Source, node: Node) -> str:
    return source.label(node).replace(" ", "").lstrip("#!").removeprefix("[").removesuffix("]")


def _block(source: Source, heading: tuple[Node, ...], item: Node) -> Iterator[Block]:
    attributes = [_attribute(source, each) for each in heading]
    name = source.field(item, "name")
    body = item.child_by_field_name("body")
    if item.type == "function_item":
        kind = Kind.TEST if any(re.match(_TEST, each) for each in attributes) else Kind.HELPER
    elif item.type == "mod_item" and body is not None:
        kind = Kind.GROUP
    elif item.type == "mod_item" and (name in ("test", "tests") or _is_for_tests(source, heading)):
        kind, name = Kind.TEST, MODULE + name
    else:
        return
    rows = tuple(each for each in heading if re.match(r"(?:case|test_case)\b", _attribute(source, each)))
    marks = frozenset(_marks(attributes))
    yield Block(kind=kind, name=name, node=item, body=body, marks=marks, heading=heading, rows=rows)


def _tests_in_macro(source: Source, tokens: Node) -> Iterator[Block]:
    """Inside a macro, such as `proptest! { #[test] fn a() { } }`, the grammar gives tokens and no items."""
    heading: list[Node] = []
    name = ""
    for token in parts(tokens):
        opener = source.text[token.start_byte : token.start_byte + 1]
        if opener == b"[" and not name:
            heading.append(token)
        elif token.type in syntax_tree.NAMES and heading and not name:
            name = source.label(token)
        elif opener == b"{":
            attributes = [_attribute(source, each) for each in heading]
            if any(re.match(_TEST, each) for each in attributes):
                marks = frozenset(_marks(attributes))
                yield Block(kind=Kind.TEST, name=name, node=token, body=token, marks=marks, heading=tuple(heading))
            heading, name = [], ""


def _marks(attributes: list[str]) -> Iterator[str]:
    for attribute in attributes:
        name, _, argument = attribute.removesuffix(")").partition("(")
        ignored = re.search(r",ignore\b", argument)
        if re.match(r"ignore\b", name) or (name == "cfg" and re.search(_NEVER, argument)):
            yield SKIPPED
        elif name == "cfg" and argument != "test":
            yield skipped_unless(re.sub(r"\b(?:all|test)\b", "", argument))
        elif name == "cfg_attr" and ignored:
            guard = argument[: ignored.start()]
            yield SKIPPED if guard in ("test", "all()") else skipped_if(guard)


def skips(source: Source) -> Iterator[tuple[Node, str]]:
    for word in source.words("cfg"):
        item = word.parent.parent if word.parent else None
        if item is not None and item.type == "inner_attribute_item":
            yield from ((item, mark) for mark in _marks([_attribute(source, item)]))


def reach(path: str) -> Reach:
    return Reach.SOME if re.search(r"^tests/[^/]+/(?!main\.rs)", path) else Reach.ALL


def _is_for_tests(source: Source, heading: tuple[Node, ...]) -> bool:
    return any(re.match(f"{_FOR_TESTS}|{_TEST}", _attribute(source, each)) for each in heading)


def split_off_tests(path: str, text: bytes) -> tuple[bytes, bytes]:
    """A file's code, in which every line keeps its number, and the test items that stood beside it."""
    source = parse(path, text)
    if source is None:
        return text, b""
    code, tests = [], []
    position = 0
    for heading, item in _items(source.root):
        if _is_for_tests(source, heading):
            test = text[heading[0].start_byte : item.end_byte]
            code += [text[position : heading[0].start_byte], b"\n" * test.count(b"\n")]
            tests.append(test + b"\n")
            position = item.end_byte
    return b"".join([*code, text[position:]]), b"".join(tests)
