"""Markdown's block structure, line by line. Text is always taken from the source, where `src/**` is no emphasis."""

import re
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Kind = Literal["text", "blank", "heading", "rule", "code", "hidden"]

MARKER = re.compile(r"[ \t]*+(?:[-*+•◦▪‣–]|(\d{1,9})[.)])(?:[ \t]++|$|(?=\[.\]))")
BOX = re.compile(r"\[[ xX~/-]?\](?![(\[/.])[ \t]*+")
_FENCE = re.compile(r"[ \t]*+(`{3,}+(?=[^`]*+$)|~{3,}+)[ \t]*+(\S*)")
_HEADING = re.compile(r"(#{1,6})(?:\s|$)|(#{2,6})[^\W\d]")  # People leave out the space, as in `##Tasks`.
_DEEPEST_LIST = 20


class Blocks:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.kinds: list[Kind] = ["text" if line.strip() else "blank" for line in lines]
        self.headings: dict[int, int] = {}  # First line to level.
        self.underlined: dict[int, int] = {}  # The same, for what may be a heading or only text above a rule.
        self.items: dict[int, int] = {}  # First line to the line after the last.
        self.fences: dict[int, int] = {}
        self.front_matter = _front_matter(lines)
        self.end = len(lines)  # Where new text can go: a fence or comment left open would swallow it.
        tokens: list[Token] = []
        _parser().block.parse("\n".join(self._outline()) + "\n", _parser(), {}, tokens)
        for token in tokens:
            if token.map:
                self._note(token, *token.map)

    def _outline(self) -> list[str]:
        """The lines' shapes, indented as their author meant: CommonMark is stricter than people are."""
        outline = _indented_shapes(self.lines)
        for number in self.front_matter:
            if self.lines[number].lstrip().startswith("#"):
                outline[number], self.kinds[number] = "", "hidden"
        if self.front_matter:
            outline[self.front_matter.stop] = "***"
        for number in _inner_fences(self.lines):
            outline[number] = outline[number].replace("`", "x")
        return outline

    def _note(self, token: "Token", start: int, end: int) -> None:
        if token.type == "list_item_open":
            self.items.setdefault(start, self._item_end(start, end))
        elif token.type == "hr":
            self.kinds[start] = "rule"
        elif token.type == "heading_open":
            self._note_heading(token, start, end)
        elif token.type == "fence":
            self._note_fence(token, start, end)
        elif token.type == "html_block":
            self._note_comment(token, start, end)

    def _note_heading(self, token: "Token", start: int, end: int) -> None:
        level = int(token.tag[1])
        is_underlined = token.markup in "=-"
        if not is_underlined:
            self.kinds[start], self.headings[start] = "heading", level
            return
        self.kinds[end - 1] = "rule"
        if end - start == 2:
            self.underlined[start] = level

    def _note_fence(self, token: "Token", start: int, end: int) -> None:
        self.fences[start] = end
        self.kinds[start:end] = ["code"] * (end - start)
        is_never_closed = end == len(self.lines) and token.content.count("\n") == end - start - 1
        if is_never_closed and not token.level:
            self.end = start

    def _note_comment(self, token: "Token", start: int, end: int) -> None:
        self.kinds[start:end] = ["hidden"] * (end - start)
        is_never_closed = end == len(self.lines) and "-->" not in token.content
        if is_never_closed:
            self.end = start

    def _item_end(self, start: int, end: int) -> int:
        while end > start + 1 and self.kinds[end - 1] == "blank":
            end -= 1
        return end

    def language(self, fence: int) -> str:
        return self.lines[fence].strip(" \t`~").lower().partition(" ")[0]

    def inside(self, fence: int) -> range:
        end = self.fences[fence]
        return range(fence + 1, end if self.lines[end - 1].strip(" \t`~") else end - 1)

    def is_row(self, number: int) -> bool:
        if not 0 <= number < len(self.lines) or self.kinds[number] != "text":
            return False
        return self.lines[number].lstrip().startswith("|")

    def is_table_head(self, number: int) -> bool:
        return self.is_row(number) and self.is_row(number + 1) and is_divider(self.lines[number + 1])


def _indented_shapes(lines: list[str]) -> list[str]:
    shapes = []
    open_items: list[int] = []  # The indentation of each list item that the line may belong to.
    for line in lines:
        text = line.lstrip()
        if not text:
            shapes.append("")
            continue
        indent = len(line[: -len(text)].expandtabs(4))
        while open_items and (indent < open_items[-1] + 2 or len(open_items) > _DEEPEST_LIST):
            open_items.pop()
        shape = _shape(text)
        shapes.append("  " * len(open_items) + shape)
        if shape.startswith("- "):
            open_items.append(indent)
    return shapes


def _shape(text: str) -> str:
    """Only what decides a line's block, since the parser's time grows with every character."""
    comment_end = "-->" if "-->" in text else ""
    first = text[0]
    is_one_mark_repeated = first in "-*_=" and not text.strip(first + " \t")
    if is_one_mark_repeated and text.rstrip() not in ("-", "*"):
        return first * 3 if text.count(first) >= 3 else "x"
    marker = MARKER.match(text)
    fence = _FENCE.match(text, marker.end() if marker else 0)
    if marker:
        return f"- {fence[1] if fence else 'x'}{comment_end}"
    if fence:
        return fence[1] + fence[2][:1]
    heading = _HEADING.match(text)
    if heading:
        return f"{heading[1] or heading[2]} x{comment_end}"
    return ("<!--" if text.startswith("<!--") else "x") + comment_end


def is_divider(row: str) -> bool:
    return "-" in row and not row.strip("|:- \t") and ("--" in row.replace(":", "-") or "|-" in row)


def cell_spans(row: str) -> list[tuple[int, int]]:
    bars = [bar.start() for bar in re.finditer(r"(?<!\\)\|", row)]
    ends = [*bars[1:], len(row)] if row[bars[-1] + 1 :].strip() else bars[1:]
    return [(bar + 1, end) for bar, end in zip(bars, ends, strict=False)]


def cells(row: str) -> list[str]:
    return [row[start:end].strip().replace("\\|", "|") for start, end in cell_spans(row)]


def unmarked(line: str) -> str:
    """A line without its bullet or number and its checkbox."""
    marker = MARKER.match(line)
    text = line[marker.end() if marker else 0 :].strip()
    box = BOX.match(text)
    return text[box.end() :] if box else text


def box_of(line: str) -> str:
    """The checkbox that a line starts with, after any bullet."""
    marker = MARKER.match(line)
    box = BOX.match(line, marker.end() if marker else indent_of(line))
    return box[0].lower() if box else ""


def introduces(line: str) -> bool:
    return line.rstrip("*_ ").endswith(":")


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def code_spans(text: str) -> list[str]:
    return [span.strip() for span in text.split("`")[1:-1:2]]


def split_inline(text: str, separators: str = ",;") -> list[str]:
    """Splits a list written on one line, but not inside code, quotes or brackets."""
    if _is_bracketed_list(text):
        text = text[1:-1]
    parts, start = [], 0
    for position in _outermost_separators(text, separators):
        parts.append(text[start:position])
        start = position + 1
    parts.append(text[start:])
    return [_unquoted(part.strip()) for part in parts if part.strip()]


def _is_bracketed_list(text: str) -> bool:
    """Whether the text is a list such as `[a, b]`, and not a remark in brackets."""
    is_in_brackets = text[:1] == "[" and text[-1:] == "]" and "]" not in text[1:-1]
    return is_in_brackets and re.search(r"[,/.\"']|^\[\S*\]$", text) is not None


def _outermost_separators(text: str, separators: str) -> list[int]:
    positions = []
    depth, quote = 0, ""
    for found in re.finditer(r"[,;`\"()\[\]{}]|(?<!\w)'|'(?!\w)", text):
        char = found[0]
        if quote:
            quote = "" if char == quote else quote
        elif char in "`\"'":
            quote = char
        elif char in "([{":
            depth += 1
        elif char in ")]}":
            depth = max(depth - 1, 0)
        elif char in separators and not depth:
            positions.append(found.start())
    return positions


def _unquoted(text: str) -> str:
    return text[1:-1] if text[0] in "\"'" and text[-1] == text[0] and text.count(text[0]) == 2 else text


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    rules = ["fence", "heading", "lheading", "hr", "html_block", "list"]
    return MarkdownIt("zero", {"html": True, "maxNesting": 4 * _DEEPEST_LIST}).enable(rules)


def _front_matter(lines: list[str]) -> range:
    """The lines between the opening dashes, unless those are only a horizontal rule."""
    rules = (number for number, line in enumerate(lines) if line.rstrip() == "---")
    start, end = next(rules, 0), next(rules, 0)
    inside = lines[start + 1 : end]
    follows_a_heading = any(line.startswith("#") for line in lines[:start])
    if follows_a_heading or any(line.startswith("## ") for line in inside):
        return range(0)
    return range(start + 1, end) if _opens_with_a_key(inside) else range(0)


def _opens_with_a_key(lines: list[str]) -> bool:
    for line in lines:
        if line.strip() and not line.startswith("# "):
            return re.match(r"\w[\w -]{0,60}:(?:\s|$)|(?i:status|id|title):", line) is not None
    return False


def _inner_fences(lines: list[str]) -> list[int]:
    """Markers of fences inside a markdown sample whose author did not lengthen the outer ones."""
    found: list[int] = []
    inner: list[int] = []
    outer, is_markdown, depth = "", False, 0
    for number, line in enumerate(lines):
        fence = _FENCE.match(line)
        if not fence:
            continue
        marks, language = fence[1], fence[2].lower()
        if not outer:
            outer, inner = marks, []
            is_markdown = language in ("markdown", "md")
        elif marks == outer and (depth or (language and is_markdown)):
            depth += 1 if language else -1
            inner.append(number)
        elif marks.startswith(outer) and not language:
            outer, depth = "", 0
            found += inner
    return found
