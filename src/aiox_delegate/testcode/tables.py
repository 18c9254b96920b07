"""The rows of the tables that drive parametrised tests."""

import re
from collections.abc import Iterator

from aiox_delegate.testcode.source import Source, Span

_TABLE = rb"\s*+&?(?:vec!)?(?P<table>map\[|[(\[{])"
_USE = re.compile(
    rb"(?:\bfor\b[^\n;{]{0,200}?\b(?:in|of|range)\b|\.(?:each|for|expand)\(|\bparams\s*+="
    rb'|\bparametrize\(\s*+(?:"\x01*"|[(\[][^])]{0,500}[])])\s*+,|Source\(\s*+(?:\w+ ?=)?'
    rb"|\b(?:Stream\.of|Arrays\.asList)(?=\(\s*+(?:[Aa]rguments|new Object)))"
    rb"(?:%b|\s*+&?(?P<name>\w++))"
    % _TABLE
    + rb'|(?P<each>\.forEach\()|#(?P<attribute>\[)(?:case|test_case)\b|\.each(?P<template>"\x01+")'
)
_ASSIGNMENT = re.compile(rb"\b(?P<name>\w++)[ \t]*+(?::(?!=)[^=\n]{1,200}+)?:?=" + _TABLE)
_GO_TYPE = re.compile(rb"(?:map)?\[[\w.]{0,50}\][\w.*\[\]]{1,200}+ ?\{")


class Tables:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._used: set[bytes] = set()
        self._in_use = False
        for use in _USE.finditer(source.code):
            self._in_use = True
            if name := use["name"] or (use["each"] and re.split(rb"\W", source.lead(use.start(), 80))[-1]):
                self._used.add(name)

    def rows(self, start: int, end: int) -> Iterator[Span]:
        if not self._in_use:
            return
        source, openers = self.source, set()
        for use in _USE.finditer(source.code, start, end):
            if use["attribute"]:
                yield use.start(), source.after(use.start("attribute"))
            elif use["template"]:
                lines = re.compile(rb"[^\n]+").finditer(source.text, *use.span("template"))
                yield from (line.span() for line in lines if b"${" in line[0])
            elif use["table"]:
                openers.add(self._opener(use.start("table")))
            elif use["each"] and source.lead(use.start(), 1) == b"]":
                openers.add(source.enclosing(use.start() - 1))
        assigned = _ASSIGNMENT.finditer(source.code, start, end) if self._used else ()
        openers |= {self._opener(match.start("table")) for match in assigned if match["name"] in self._used}
        for opener in sorted(openers):
            if opener >= start and source.code.startswith((b"(", b"[", b"{"), opener):
                yield from source.items(opener)
                start = source.after(opener)

    def _opener(self, at: int) -> int:
        """Go writes the table's type first: `[]struct{...}` or `map[string]T`."""
        typed = _GO_TYPE.match(self.source.code, at)
        if not typed:
            return at
        has_fields = re.search(rb"(?:struct|interface) ?\{$", typed[0])
        return self.source.after(typed.end() - 1) if has_fields else typed.end() - 1
