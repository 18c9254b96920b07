"""Whatever a provider prints, its events can be shown and its report can be stored and read again."""

import json
from pathlib import Path

import msgspec

from aiox_delegate import providers
from aiox_delegate.model.execution import Report, Request, Usage

NOWHERE = Path("/nonexistent")
REQUEST = Request(
    workdir=NOWHERE,
    root=NOWHERE,
    git_dirs=(),
    scratch=NOWHERE,
    output=NOWHERE,
    slug="fuzz",
    sandbox="workspace-write",
    environment={},
    can_confine=lambda: False,
)
ODD = [None, True, 0, 1, -1, 401, 0.5, 10**400, float("inf"), float("nan"), "", "text", "\ud800", "\x1b[2J", [], {}]


def vocabulary(name):
    """The short strings in a provider's reader: the names and values that it looks for."""
    found = set()
    for owner in type(providers.find(name, {}).transcript()).__mro__[:-2]:
        for function in vars(owner).values():
            if code := getattr(function, "__code__", None):
                found |= strings(code.co_consts)
    return sorted(found)


def strings(constant):
    if isinstance(constant, str):
        return {constant} if len(constant) < 40 and " " not in constant else set()
    parts = constant if isinstance(constant, tuple | frozenset) else getattr(constant, "co_consts", ())
    return set().union(*map(strings, parts))


WORDS = {name: vocabulary(name) or ["type"] for name in providers.BUILT_IN}


def value(choices, words, depth):
    choice = next(choices, 0)
    if choice < 64 or depth > 3:
        return ODD[choice % len(ODD)]
    if choice < 192:
        return words[choice % len(words)]
    return [value(choices, words, depth + 1)] if choice < 208 else event(choices, words, depth + 1)


def event(choices, words, depth=0):
    fields = {"type": words[next(choices, 0) % len(words)]}
    for _ in range(next(choices, 0) % 5):
        name = words[next(choices, 0) % len(words)]
        fields[name] = value(choices, words, depth)
    return fields


def check(data):
    choices = iter(data)
    name = list(WORDS)[next(choices, 0) % len(WORDS)]
    transcript = providers.find(name, {}).transcript()
    lines = [json.dumps(event(choices, WORDS[name])).encode() for _ in range(3)] + [b"{" + bytes(choices)]
    for line in lines:
        assert isinstance(transcript.feed(line), str | None), (name, line)
    stream = b"\n".join(lines).decode(errors="replace")
    for exit_code in (0, 1):
        report = transcript.report(REQUEST, exit_code, stream, stream[-20:], Usage())
        assert msgspec.json.decode(msgspec.json.encode(report), type=Report) == report, (name, lines)
        assert report.failure or not exit_code, (name, lines)
