"""Source text with its comments and strings masked, and its brackets paired.

This is all the parsing there is. It takes any version of a language, in linear time and little memory.
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator

# Start, end, and whether it is a comment (if not, a string).
Literal = tuple[int, int, bool]
Span = tuple[int, int]

DOUBLE_QUOTED = rb'"[^"\\\n]*+(?:\\(?:\r\n|[\s\S])[^"\\\n]*+)*"?'
SINGLE_QUOTED = DOUBLE_QUOTED.replace(b'"', b"'")
TRIPLE_QUOTED = rb'"""[^"\\]*+(?:(?:\\[\s\S]|"(?!""))[^"\\]*+)*(?:""")?'
C_COMMENT = rb"//[^\n]*+|/\*[\s\S]*?(?:\*/|\Z)"
LONGEST_STATEMENT = 2000

_BRACKET = re.compile(rb"[][(){}]")
_OPENER_OF = dict(zip(b")]}", b"([{", strict=True))
_STRING = re.compile(rb"\x01+")
_WORD = re.compile(rb"[\w\x80-\xff]+")
_SPACE = re.compile(rb"\s*")
_ITEM_END = re.compile(rb"[(\[{,]")
_STATEMENT_END = re.compile(rb"[][(){};]|\n(?![ \t]*+\.)")


class Source:
    """In `code`, at the offsets of `text`, a comment is spaces and a string is `"`, bytes of value 1, `"`."""

    def __init__(
        self, text: bytes, literals: Callable[[bytes], Iterator[Literal]], *, join_lines: bool = False
    ) -> None:
        self.text = text
        self.code = code = bytearray(text)
        if text.startswith(b"\xef\xbb\xbf"):
            code[:3] = b"\n\n\n"
        for start, end, is_comment in literals(text):
            code[start:end] = (b" " if is_comment else b"\1") * (end - start)
            if not is_comment:
                code[start] = code[end - 1] = ord('"')
        self._opens, self._closes, self._parents = array("i"), array("i"), array("i")
        self.balanced = self._pair_brackets(join_lines)

    def _pair_brackets(self, join_lines: bool) -> bool:
        code, opens, closes, parents = self.code, self._opens, self._closes, self._parents
        balanced, inner = True, -1
        for match in _BRACKET.finditer(code):
            at = match.start()
            opener = _OPENER_OF.get(code[at])
            if opener is None:
                parents.append(inner)
                inner = len(opens)
                opens.append(at)
                closes.append(len(code))
            elif inner >= 0 and code[opens[inner]] == opener:
                start, closes[inner], inner = opens[inner], at + 1, parents[inner]
                if join_lines and inner < 0 and code.find(b"\n", start, at) >= 0:
                    code[start:at] = code[start:at].replace(b"\n", b" ")
            else:
                balanced = False
        return balanced and inner < 0

    def after(self, opener: int) -> int:
        """The offset past the bracket that closes the one at `opener`."""
        return self._closes[bisect_left(self._opens, opener)]

    def enclosing(self, at: int) -> int:
        """The offset of the innermost bracket open at `at`, or -1."""
        index = bisect_left(self._opens, at) - 1
        while index >= 0 and self._closes[index] <= at:
            index = self._parents[index]
        return self._opens[index] if index >= 0 else -1

    def next_code(self, at: int) -> int:
        space = _SPACE.match(self.code, at)
        return space.end() if space else at

    def lead(self, at: int, most: int = 200) -> bytes:
        return bytes(self.code[max(0, at - most) : at])

    def items(self, opener: int) -> Iterator[Span]:
        """What the commas separate inside a bracket."""
        start = at = opener + 1
        end = self.after(opener) - 1
        while start < end:
            match = _ITEM_END.search(self.code, at, end)
            if match and match[0] != b",":
                at = self.after(match.start())
                continue
            stop = match.start() if match else end
            if (first := self.next_code(start)) < stop:
                yield first, stop
            start = at = stop + 1

    def first_item(self, opener: int) -> Span:
        return next(self.items(opener), (opener, opener))

    def statement_end(self, at: int) -> int:
        limit = min(at + LONGEST_STATEMENT, len(self.code))
        while match := _STATEMENT_END.search(self.code, at, limit):
            if match[0] not in b"([{":
                return match.start()
            at = self.after(match.start())
        return limit

    def plain(self, start: int, end: int) -> bytes:
        """The text without its comments."""
        return _STRING.sub(lambda run: self.text[start + run.start() : start + run.end()], bytes(self.code[start:end]))

    def words(self, start: int, end: int) -> list[bytes]:
        """What is left of the text whatever its layout and quotes."""
        return _WORD.findall(self.plain(start, end))

    def label(self, start: int, end: int) -> str:
        return b" ".join(self.plain(start, min(end, start + 500)).split()).decode(errors="replace")


def literals_of(comment: bytes, *strings: bytes) -> Callable[[bytes], Iterator[Literal]]:
    def literals(text: bytes) -> Iterator[Literal]:
        # The look-ahead lets the search pass quickly over ordinary code.
        pattern = re.compile(rb"""(?=["'`/#\\])(?:(%b)|%b)""" % (comment, b"|".join(strings)))
        return ((*match.span(), match.lastindex == 1) for match in pattern.finditer(text))

    return literals
