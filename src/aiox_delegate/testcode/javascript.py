"""Tests of Jest, Vitest, Mocha, Jasmine, AVA, tape, Playwright and node:test, in JavaScript or TypeScript."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode.outline import (
    FOCUSED,
    SKIPPED,
    Block,
    Kind,
    Language,
    Marks,
    Reach,
    condition,
    condition_in_braces,
)
from aiox_delegate.testcode.source import C_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED, Literal, Source

# In JSX text, an apostrophe after a letter opens no string, and the slashes of a URL no comment.
_TOKEN = re.compile(
    rb"""(?=["'`/{}])(?:(?<!\w:)(%b)|(%b|(?<!\w)%b)|[`/{}])""" % (C_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED)
)
_TEMPLATE_PART = re.compile(rb"[^`\\$]*+(?:(?:\\[\s\S]|\$(?!\{))[^`\\$]*+)*(`|\$\{)?")
_REGEX = re.compile(rb"/(?:[^/\\\[\n]|\\.|\[(?:[^]\\\n]|\\.){0,200}\]){1,500}/")
_BEFORE_REGEX = re.compile(rb"(?:[(,=:\[!&|?{;+]|=>|\breturn|^)\s*\Z")
_TESTS = {"it", "test", "specify"}
_GROUPS = {"describe", "context", "suite"}
_SKIPPING = {"skip", "todo", "fixme", "failing", "fails", "fail"}
_CONDITIONAL = {"skipIf", "runIf", "if", "todoIf"}
_NEUTRAL = {"each", "for", "concurrent", "sequential", "serial", "parallel", "shuffle", "describe", "cb"}
_LINK = re.compile(rb'\s*+(?:\??\.\s*+(\w+)|\[("\x01+")\]|(\()|(")|<[^()\n]{0,200}>(?=\())')
_ALIAS = re.compile(
    rb"\b(?:const|let|var)\s++(\w++)\s*+=([^;\n?]{1,200}+\?)?\s*+((?:x?it|test|x?describe)\b[\w.]*+)([^;\n]{0,200})"
)
_OTHER_BLOCK = (
    rb"(?P<branch>if)\s*+\(|function\s++\w++\s*+\(|(?:const|let|var)\s++\w++\s*+=\s*+(?:async\s*+)?(?:function\s*+)?\("
)


def read(text: bytes) -> Source:
    return Source(text, _literals)


def _literals(text: bytes) -> Iterator[Literal]:
    """A template is one string, whatever is interpolated in it."""
    at = template = 0
    interpolating: list[bool] = []  # For each brace open in a template: whether its end resumes the text.
    while match := _TOKEN.search(text, at):
        start, at = match.span()
        token = match[0]
        found = None
        if match[1] or (match[2] and token[1:].endswith(token[:1])):
            found = start, at, bool(match[1])
        elif token == b"/":
            if _BEFORE_REGEX.search(text[max(0, start - 80) : start]) and (regex := _REGEX.match(text, start)):
                found = start, (at := regex.end()), False
        elif token == b"{" and interpolating:
            interpolating.append(False)
        elif token == b"`" or (token == b"}" and interpolating and interpolating[-1]):
            template = template if interpolating else start
            if token == b"}":
                interpolating.pop()
            part = _TEMPLATE_PART.match(text, at)
            at = part.end() if part else at
            if part and part[1] == b"${":
                interpolating.append(True)
            found = template, at, False
        elif token == b"}" and interpolating:
            interpolating.pop()
        if found and not interpolating:
            yield found


def _runners(source: Source) -> dict[str, list[str]]:
    """Each name that declares a test or a group, with the chain of calls that it stands for."""
    names = {name: [name] for name in _TESTS | _GROUPS}
    names |= {f"x{name}": [name, "skip"] for name in names} | {"fit": ["it", "only"], "fdescribe": ["describe", "only"]}
    for name, alias in re.findall(rb"\b(it|test|describe)\s+as\s+(\w+)", source.code):
        names[alias.decode()] = [name.decode()]
    for alias, choice, chain, rest in _ALIAS.findall(source.code):
        base, *links = chain.decode().split(".")
        if choice and re.search(rb"skip|todo|\bx(?:it|describe)", chain + rest):
            names[alias.decode()] = [names[base][0], "skipIf"]
        elif not rest.strip() or links == ["extend"] or _CONDITIONAL & {*links}:
            names[alias.decode()] = names[base] + [link for link in links if link != "extend"]
    return dict(list(names.items())[:100])


def _calls(source: Source) -> Iterator[Block | tuple[int, str]]:
    runners = _runners(source)
    names = "|".join(runners).encode()
    pattern = rb"(?<![\w$.])(?:(?:t\.(?=test)|Deno\.)?(?P<runner>%b)\b|%b)" % (names, _OTHER_BLOCK)
    for match in re.finditer(pattern, source.code):
        if match["runner"]:
            if found := _call(source, match.start(), match.end(), runners[match["runner"].decode()]):
                yield found
            continue
        opener = match.end() - 1
        body = source.next_code(source.after(opener))
        if match["branch"]:
            mark = condition("!" + source.label(opener, body))
            end = source.after(body) if source.code[body : body + 1] == b"{" else source.statement_end(body)
            yield Block(Kind.BRANCH, "", match.start(), body, end, frozenset([mark]))
        elif brace := re.compile(rb"(?::[^{;=\n]{0,200})?(?:=>)?\s*+\{").match(source.code, body):
            yield Block(Kind.HELPER, "", match.start(), body, source.after(brace.end() - 1))


def _call(source: Source, start: int, at: int, chain: list[str]) -> Block | tuple[int, str] | None:
    """Follows a chain such as `test.skipIf(a).each(b)(title, body)` to its last call."""
    chain, guard, takes_argument = list(chain), "", False
    while (link := _LINK.match(source.code, at)) and len(chain) < 10:
        at = link.end()
        if link[1] or link[2]:
            chain.append(link[1].decode() if link[1] else source.label(*link.span(2)).strip('"'))
            takes_argument = chain[-1] in {"each", "for"} | _CONDITIONAL
        elif link[3] and not takes_argument:
            known = {*chain[1:]} <= _SKIPPING | _CONDITIONAL | _NEUTRAL | {"only"}
            return _declaration(source, start, link.start(3), chain, guard) if known else None
        elif link[3] or link[4]:
            at = source.after(link.start(3)) if link[3] else source.code.find(b'"', at) + 1 or len(source.code)
            guard, takes_argument = source.label(link.end(), at - 1) if chain[-1] in _CONDITIONAL else guard, False
    return None


def _declaration(
    source: Source, start: int, opener: int, chain: list[str], guard: str
) -> Block | tuple[int, str] | None:
    arguments = [span for span, _ in zip(source.items(opener), range(4), strict=False)]
    heads = [bytes(source.code[first : min(last, first + 100)]) for first, last in arguments]
    titled = bool(heads) and heads[0].startswith(b'"')
    has_body = any(not re.match(rb'["{\d]', head) for head in heads[1:])
    skipping = bool(_SKIPPING & {*chain})
    if skipping and not titled and not has_body:  # Playwright's test.skip(), which skips what surrounds it.
        return start, condition(source.label(*arguments[0])) if arguments else condition_in_braces(source, start)
    end = source.after(opener)
    is_definition = re.compile(rb"[ \t]*+\{").match(source.code, end)
    is_anonymous = len(heads) == 1 and re.match(rb"(?:async\b|function\b|\([^)]*\)\s*=>)", heads[0])
    # `fit` is also a common name for a function under test.
    is_namesake = source.code.startswith(b"fit(", start) and not re.search(rb"=>|function", b" ".join(heads))
    if is_definition or is_namesake or not (titled or has_body or is_anonymous):
        return None
    marks = {FOCUSED} if "only" in chain else set()
    is_pending = titled and len(heads) == 1
    if is_pending and not skipping and chain[0] not in ("it", "specify"):
        return None
    if skipping or is_pending:
        marks.add(SKIPPED)
    if _CONDITIONAL & {*chain}:
        marks.add(condition(guard if {"skipIf", "todoIf"} & {*chain} else f"!{guard}"))
    for (first, _), head in zip(arguments, heads, strict=True):
        marks |= _options(source, first) if head.startswith(b"{") else set()
    name = "(anonymous)" if is_anonymous else re.sub(r'["\\]', "", source.label(*arguments[0]))
    kind = Kind.GROUP if _GROUPS & {*chain} else Kind.TEST
    return Block(kind, name, start, opener if is_anonymous else arguments[0][1], end, frozenset(marks))


def _options(source: Source, opener: int) -> Marks:
    marks = set()
    for span in source.items(opener):
        key, _, value = (part.strip(' "') for part in source.label(*span).partition(":"))
        if key in ("skip", "todo", "only", "fails") and value != "false":
            is_reason = re.fullmatch(rb'[^:]*:\s*"\x01*"\s*', source.code[span[0] : span[1]])
            marks.add(FOCUSED if key == "only" else SKIPPED if is_reason else condition(value))
    return frozenset(marks)


def _skips(source: Source) -> Iterator[tuple[int, str]]:
    code = source.code
    if re.search(rb"skip|fixme|\.fail\(", code):
        yield from (found for found in _calls(source) if isinstance(found, tuple))
    call = rb"(?<![\w$.])(?<!function )(?:(?:this|t|ctx|context|testInfo)\.(?:skip|todo|fixme)|(skip|pending))\("
    for match in re.finditer(call, code):
        arguments = [bytes(code[start : start + 1]) for start, _ in source.items(match.end() - 1)]
        stands_alone = re.search(rb"(?:[;{})\n]|\breturn)[ \t]*$", source.lead(match.start()))
        from_context = match[1] != b"skip" or re.search(rb"\(\s*\{[\w\s,]*\bskip\b", source.lead(match.start(), 500))
        if match[1] and not (stands_alone and from_context):
            continue
        if arguments in ([], [b'"']):
            yield match.start(), condition_in_braces(source, match.start())
        elif not match[1] and arguments[0] != b'"' and not arguments[0].isdigit():
            yield match.start(), condition(source.label(*source.first_item(match.end() - 1)))
    for match in re.finditer(rb"\breturn[ \t\r]*+[;\n]\s*+(?:it|test|describe)\s*+\(", code):
        yield match.start(), condition_in_braces(source, match.start())


def _reach(path: str) -> Reach:
    if re.search(r"[._-](?:test|spec|cy|e2e|test-d)\.\w+$|(?:^|/)__tests__/", path):
        return Reach.ALL
    return Reach(bool(re.search(r"(?:^|/)test(?:/[^_]|[.-])", path)) and not re.search(r"\.(?:test|spec)\.", path))


JAVASCRIPT = Language(
    read=read,
    blocks=lambda source: (found for found in _calls(source) if isinstance(found, Block)),
    skips=_skips,
    reach=_reach,
    assertion=(
        rb"\b(?<!function )(?:(?:expect(?!ed)|assert|check|verify)\w*+(?=\s*+[(<]|\.(?:soft|poll)\()|assert(?=\.)"
        rb"|should(?=[.(])|(?<!\.)(?:(?:deep)?(?:[sS]trict)?[eE]qual|ok|throws|rejects)(?=\()"
        rb"|s?t\.(?!test|end|plan|skip|todo|log|mock|after|before|teardown|diagnostic|comment|context)[\w.]++(?=\())"
    ),
)
