"""Tests of Jest, Vitest, Mocha, Jasmine, AVA, tape, Playwright and node:test, in JavaScript or TypeScript."""

import re
from collections.abc import Iterator

from msgspec import Struct

from aiox_delegate.verdict.syntax import syntax_tree
from aiox_delegate.verdict.syntax.outline import (
    FOCUSED,
    SKIPPED,
    Block,
    Kind,
    Reach,
    skip_at,
    skipped_if,
    skipped_unless,
)
from aiox_delegate.verdict.syntax.syntax_tree import (
    Node,
    Source,
    ancestors,
    arguments_of,
    body_of,
    call_of,
    child,
    dotted_name,
    enclosing_function,
    function_name,
    is_function,
    parts,
    string_value,
)

ASSERTION = (
    r"(?:^|\.)(?:expect(?!ed)|assert|check|verify)\w*(?:\.|$)|\.should(?:\.|$)"
    r"|^(?:(?:deep)?(?:[sS]trict)?[eE]qual|ok|throws|rejects|fail)$"
    r"|^s?t\.(?!on|test|end|plan|skip|todo|log|mock|after|before|teardown|diagnostic|comment|context|timeout)"
)

_TESTS = {"it", "test", "specify"}
_GROUPS = {"describe", "context", "suite"}
_SKIPPING = {"skip", "todo", "fixme", "failing", "fails", "fail"}
_CONDITIONAL = {"skipIf", "runIf", "if", "todoIf"}
_TAKE_AN_ARGUMENT = _CONDITIONAL | {"each", "for"}
_KNOWN_LINKS = _SKIPPING | _TAKE_AN_ARGUMENT | {"only", "concurrent", "sequential", "serial", "parallel", "shuffle"}
_KNOWN_LINKS |= {"describe", "suite", "it", "cb"}
_MOST_ALIASES = 100


class _Chain(Struct):
    """A call such as `test.skipIf(a).each(b)(title, body)`."""

    links: list[str]
    call: Node
    guard: str


def blocks(source: Source) -> Iterator[Block]:
    for chain in _chains(source):
        if block := _declared_by(source, chain):
            yield block
    for keyword in source.words("function"):
        yield from _helper(source, keyword.parent)
    for statement in parts(source.root):
        for declarator in parts(statement.child_by_field_name("declaration") or statement):
            value = declarator.child_by_field_name("value")
            yield from _helper(source, value if value and value.type == "arrow_function" else None)


def _helper(source: Source, function: Node | None) -> Iterator[Block]:
    if function is not None and is_function(function) and (name := function_name(source, function)):
        yield Block(kind=Kind.HELPER, name=name, node=function, body=body_of(function))


def skips(source: Source) -> Iterator[tuple[Node, str]]:
    for word in source.words("skip|todo|fixme|pending"):
        call = call_of(word)
        if call is None or not _skips_its_test(source, call):
            continue
        first = next(iter(arguments_of(call)), None)
        if first is None or first.type in syntax_tree.STRINGS:
            yield skip_at(source, call)
        elif first.type not in syntax_tree.NUMBERS:
            yield call, skipped_if(source.label(first))
    for keyword in source.words("return"):
        following = keyword.parent.next_named_sibling if keyword.parent else None
        if following is not None and re.match(r"(?:it|test|describe) ?\(", source.label(following)):
            yield skip_at(source, keyword)


def _skips_its_test(source: Source, call: Node) -> bool:
    """`query.skip(10)` skips no test, and `test.skip("title", body)` declares one."""
    name = dotted_name(source, call)
    arguments = arguments_of(call)
    if re.fullmatch(r"test\.(?:skip|fixme)", name):  # Playwright's.
        return not arguments or (arguments[0].type not in syntax_tree.STRINGS and not is_function(arguments[-1]))
    if name == "skip":
        function = enclosing_function(call)
        return function is not None and re.search(r"\{[^}]*\bskip\b", source.field(function, "parameters")) is not None
    if name == "pending":
        return call.parent is not None and call.parent.type == "expression_statement"
    return re.fullmatch(r"(?:this|t|ctx|context|testInfo)\.(?:skip|todo|fixme)", name) is not None


def reach(path: str) -> Reach:
    if re.search(r"[._-](?:test|spec|cy|e2e|test-d)\.\w+$|(?:^|/)__tests__/", path):
        return Reach.ALL
    if re.search(r"(?:^|/)test(?:/[^_]|[.-])", path) and not re.search(r"\.(?:test|spec)\.", path):
        return Reach.SOME
    return Reach.NONE


def _runners(source: Source) -> dict[str, list[str]]:
    """Each name that declares a test or a group, with the links that it stands for."""
    runners = {name: [name] for name in _TESTS | _GROUPS}
    runners |= {f"x{name}": [name, "skip"] for name in _TESTS | _GROUPS}
    runners |= {"fit": ["it", "only"], "fdescribe": ["describe", "only"]}
    for word in source.words(r"x?it(?! ?\()|test(?! ?\()|x?describe(?! ?\()"):
        links = runners[source.label(word)]
        holder = next((each for each in ancestors(word) if not _may_lead_to_alias(each)), None)
        if holder is None or len(runners) > _MOST_ALIASES:
            continue
        if holder.type == "import_specifier" and source.field(holder, "alias"):
            runners.setdefault(source.field(holder, "alias"), links)
        value = holder.child_by_field_name("value")
        alias = _alias_links(source, value, runners) if value and holder.type == "variable_declarator" else None
        if alias:
            runners[source.field(holder, "name")] = alias
    return runners


def _may_lead_to_alias(node: Node) -> bool:
    return node.type in ("member_expression", "call_expression", "ternary_expression")


def _alias_links(source: Source, value: Node, runners: dict[str, list[str]]) -> list[str] | None:
    chosen = value.child_by_field_name("consequence")
    base, *links = dotted_name(source, chosen or value).split(".")
    if base not in runners or not {*links} <= _KNOWN_LINKS | {"extend"}:
        return None
    if chosen is not None and re.search(r"skip|todo|\bx(?:it|describe)", source.label(value)):
        return [runners[base][0], "skipIf"]
    return runners[base] + [link for link in links if link != "extend"]


def _chains(source: Source) -> Iterator[_Chain]:
    runners = _runners(source)
    for word in source.words("|".join(map(re.escape, sorted(runners)))):
        start = word
        if word.type == "property_identifier":
            if word.parent is None or source.label(word.parent) not in ("t.test", "Deno.test"):
                continue
            start = word.parent
        if chain := _follow(source, start, list(runners[source.label(word)])):
            yield chain


def _follow(source: Source, start: Node, links: list[str]) -> _Chain | None:
    guard = ""
    takes_argument = False
    for outer in ancestors(start):
        index = outer.child_by_field_name("index")
        if outer.start_byte != start.start_byte:
            return None
        if outer.type == "member_expression" or index is not None:
            links.append(string_value(source, index) if index else source.field(outer, "property"))
            takes_argument = links[-1] in _TAKE_AN_ARGUMENT
        elif outer.type != "call_expression":
            return None
        elif takes_argument:
            guard = source.field(outer, "arguments") if links[-1] in _CONDITIONAL else guard
            takes_argument = False
        else:
            return _Chain(links, outer, guard) if {*links[1:]} <= _KNOWN_LINKS else None
    return None


def _declared_by(source: Source, chain: _Chain) -> Block | None:
    arguments = arguments_of(chain.call)
    if not arguments or not _is_declaration(source, chain, arguments):
        return None
    callback = next(filter(is_function, arguments), None)
    name = source.label(arguments[0])
    if arguments[0].type in syntax_tree.STRINGS:
        name = " ".join(string_value(source, arguments[0]).split())
    elif arguments[0] == callback:
        name = "(anonymous)"
    return Block(
        kind=Kind.GROUP if _GROUPS & {*chain.links} else Kind.TEST,
        name=name,
        node=chain.call,
        body=body_of(callback) if callback else child(chain.call, syntax_tree.ARGUMENTS),
        marks=frozenset(_marks(source, chain, arguments)),
    )


def _is_declaration(source: Source, chain: _Chain, arguments: list[Node]) -> bool:
    if any(map(is_function, arguments)):
        return True
    if dotted_name(source, chain.call) == "fit":  # It is also a common name for a function under test.
        return False
    is_titled = arguments[0].type in syntax_tree.STRINGS
    if len(arguments) == 1:  # Mocha takes a title alone as a pending test.
        return is_titled and (chain.links[0] in ("it", "specify") or bool(_SKIPPING & {*chain.links}))
    return is_titled or arguments[1].type not in syntax_tree.STRINGS | syntax_tree.NUMBERS | {"object"}


def _marks(source: Source, chain: _Chain, arguments: list[Node]) -> Iterator[str]:
    links = {*chain.links}
    if "only" in links:
        yield FOCUSED
    if links & _SKIPPING or (len(arguments) == 1 and not is_function(arguments[0])):
        yield SKIPPED
    if links & {"skipIf", "todoIf"}:
        yield skipped_if(chain.guard)
    elif links & _CONDITIONAL:
        yield skipped_unless(chain.guard)
    for options in arguments:
        if options.type == "object":
            yield from _option_marks(source, options)


def _option_marks(source: Source, options: Node) -> Iterator[str]:
    for option in parts(options):
        key = (source.field(option, "key") or source.label(option)).strip("'\"")
        value = option.child_by_field_name("value") or option
        if key not in ("skip", "todo", "only", "fails") or value.type == "false":
            continue
        if key == "only":
            yield FOCUSED
        else:
            yield SKIPPED if value.type in syntax_tree.STRINGS else skipped_if(source.label(value))
