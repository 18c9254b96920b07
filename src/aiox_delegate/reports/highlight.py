"""Source code as tokens with a colour class each, for the HTML report."""

from collections.abc import Sequence
from functools import cache
from pathlib import PurePosixPath

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

Span = tuple[str, str]  # A class of the page's style sheet, and the text that has it.

# The first that contains a token's type gives its class.
_CLASSES = (
    (token.Comment, "c"),
    (token.String, "s"),
    (token.Number, "n"),
    (token.Keyword.Constant, "n"),
    (token.Keyword, "k"),
    (token.Operator.Word, "k"),
    (token.Name.Function, "f"),
    (token.Name.Class, "f"),
    (token.Name.Decorator, "f"),
    (token.Name.Tag, "n"),
    (token.Name.Builtin, "n"),
    (token.Generic.Heading, "f"),
    (token.Generic.Subheading, "f"),
)
_LONGEST_LINE = 400  # Some lexers take quadratic time over minified code.


def spans(path: str, lines: Sequence[str]) -> list[list[Span]]:
    """The spans of each line. The lines are read together, so that a string may run over several."""
    name = PurePosixPath(path)
    lexer = _lexer(name.name if name.suffix in ("", ".txt") else f"file{name.suffix}")
    plain = [[("", line)] for line in lines]
    if lexer is None:
        return plain
    for position, (line, found) in enumerate(zip(lines, _lexed(lexer, lines), strict=False)):
        if "".join(text for _, text in found) == line:  # No lexer may alter what the reviewer reads.
            plain[position] = found
    return plain


def _lexed(lexer: Lexer, lines: Sequence[str]) -> list[list[Span]]:
    short_lines = [line if len(line) <= _LONGEST_LINE else "" for line in lines]
    lexed: list[list[Span]] = [[]]
    for _, kind, text in lexer.get_tokens_unprocessed("\n".join(short_lines) + "\n"):
        first, *others = text.split("\n")
        _append(lexed[-1], _class_of(kind), first)
        for other in others:
            lexed.append([(_class_of(kind), other)])
    return lexed


def _append(line: list[Span], name: str, text: str) -> None:
    if line and line[-1][0] == name:
        line[-1] = (name, line[-1][1] + text)
    else:
        line.append((name, text))


@cache
def _lexer(file_name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(file_name)
    except ClassNotFound:
        return None


@cache
def _class_of(kind: token._TokenType) -> str:
    return next((name for family, name in _CLASSES if kind in family), "")
