"""The lists of files that may and may not change."""

import re
from collections.abc import Iterable

from msgspec import Struct

from aiox_delegate.model.scope import anchor, matcher
from aiox_delegate.model.typed_paths import plainly_typed
from aiox_delegate.tasks.markdown.blocks import cells, introduces, split_inline, unmarked
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section
from aiox_delegate.tasks.markdown.path_or_prose import (
    LONGEST,
    MOST_MENTIONS,
    has_exception,
    is_for_reading,
    is_permitted,
    leading_paths,
    looks_like_file,
    may_be_a_word,
    mentions,
)
from aiox_delegate.tasks.markdown.vocabulary import RECORDS, Role, is_blank, key, prohibits, words

_OTHER_LISTS: frozenset[Role] = frozenset({
    "allowed", "forbidden", "reading", "non-goals", "criteria", "done", "success", "checks", "tasks",
    "depends", "blocks", "status",
})  # fmt: skip
_NOT_FOR_CHANGING: frozenset[Role] = frozenset({"forbidden", "non-goals", "never", "reading"})
_POINTERS = frozenset("see follow like background example examples veja siga vea sigue".split())
PATH_COLUMNS = frozenset(
    "file files path paths filename location arquivo arquivos ficheiro caminho archivo ruta directory".split()
)


class _Walk(Struct):
    """What the lines of a list so far mean for the next one."""

    inverted: bool  # The list stands under "anything outside", so its paths mean the opposite.
    aside_level: int = 0  # The level of a title whose lines are notes, or files to read. They are skipped.
    table_head: list[str] = []
    wrapped_line: int | None = None  # The line on which an unfinished sentence would go on.


class PathList:
    """What some sections list: `paths`, lines of `prose`, and the `exceptions` that either makes."""

    def __init__(self, doc: Document, sections: Iterable[Section], *, writable: bool) -> None:
        self.doc = doc
        self.writable = writable
        self.skipped = _OTHER_LISTS - ({"allowed"} if writable else {"forbidden", "reading"})
        self.paths: list[str] = []
        self.prose: list[str] = []
        self.exceptions: list[str] = []
        self.plain_words: list[str] = []  # Those of the paths that may be none.
        self._read_only: dict[str, list[str]] = {}
        for section in sections:
            self._section(section)
        self.exceptions += filter(_limits, self.prose)
        if self._read_only:
            # Leaving a file out is not enough where a wider entry takes it in.
            is_allowed = matcher(anchor(self.paths))
            self.exceptions += [line for line, paths in self._read_only.items() if any(map(is_allowed, anchor(paths)))]

    def _section(self, section: Section) -> None:
        inverted = self._inverts(section.title.partition(":")[0])
        if section.value and not (section.level < LABEL and not leading_paths(section.value)[0]):
            inverted = self._inline(section.value, inverted)
        self._blocks(self.doc.content(section, self.skipped), inverted)

    def _inverts(self, title: str) -> bool:
        """Whether the list under this title means its opposite, as under "Do not touch anything outside"."""
        inverts = has_exception(title) and {"scope", "escopo", "alcance"}.isdisjoint(words(title))
        self.prose += [f"{title}:"] if inverts else []
        return inverts

    def _inline(self, value: str, inverted: bool) -> bool:
        """Reads a list on one line. Gives whether it ends in an exception, from which on all is prose."""
        parts = split_inline(plainly_typed(value))
        if inverted:
            self.prose.append(f"{self.prose.pop()} {', '.join(parts)}")
            return True
        for position, part in enumerate(parts):
            if has_exception(part) and not leading_paths(part)[0]:
                self.prose.append(", ".join(parts[position:]))
                return True
            self._line(part)
        return False

    def _blocks(self, numbers: Iterable[int], inverted: bool = False) -> None:
        walk = _Walk(inverted=inverted)
        for block in self.doc.walk(numbers):
            number = block.start
            text = unmarked(self.doc.lines[number])
            level = self.doc.headings.get(number, LABEL)
            is_title = self._is_title(number, text)
            if walk.aside_level and not (is_title and level <= walk.aside_level):
                continue
            walk.aside_level = 0
            if is_title and self._heads_reading(text):
                walk.aside_level = level
            elif number in self.doc.headings:
                self._heading(self.doc.sections[number], walk)
            else:
                self._block(block, text, walk)

    def _is_title(self, number: int, text: str) -> bool:
        if number in self.doc.items:
            return False
        return number in self.doc.sections or (self.doc.kinds[number] == "text" and introduces(text))

    def _heading(self, section: Section, walk: _Walk) -> None:
        """A sub-heading may name a file. What stands under it is then a note on that file."""
        title = unmarked(section.title)
        names_file = any(looks_like_file(path) for path in leading_paths(title)[0])
        if names_file and self._line(title):
            walk.aside_level = section.level
        walk.inverted = self._inverts(title)

    def _block(self, block: range, text: str, walk: _Walk) -> None:
        doc, number = self.doc, block.start
        label = doc.sections.get(number)
        is_listed = number in doc.items or number in doc.fences
        if walk.inverted and self.prose and is_listed:
            self._continue(" ".join(doc.text(block).split()))
        elif number in doc.fences:
            self._fence(number)
        elif doc.is_table_head(number):
            walk.table_head = cells(doc.lines[number])
        elif doc.is_row(number):
            self._row(cells(doc.lines[number]), walk.table_head)
        elif label and label.role:
            self._inline(label.value, walk.inverted)
            self._blocks(block[1:], walk.inverted)
        elif number in doc.items:
            self._item(block, text)
        else:
            self._text(number, text, walk)

    def _text(self, number: int, text: str, walk: _Walk) -> None:
        label = self.doc.sections.get(number)
        if has_exception(text) and not leading_paths(text)[0]:
            self.prose.append(text)
            walk.inverted = introduces(text)
        elif number == walk.wrapped_line and not label:
            self._continue(text)
            if not text.endswith((".", ":")):
                walk.wrapped_line = number + 1
        elif not label or label.value or "." in text or "/" in text:
            self._line(text, introduces(text))
            breaks_off = self.prose[-1:] == [text] and text[-1].isalpha() and text.count(" ") > 3
            walk.wrapped_line = number + 1 if breaks_off else None

    def _continue(self, text: str) -> None:
        """Adds to the last line of prose. Copying one of any length for each addition would take too long."""
        self.prose.append(f"{self.prose.pop()} {text}" if len(self.prose[-1]) < LONGEST else text)

    def _heads_reading(self, title: str) -> bool:
        """As do "Unchanged", "Don't:" and "Follow the pattern in:"."""
        if not self.writable or mentions(title[:2048]) or has_exception(title):
            return False
        points_at = introduces(title) and title.count(" ") > 1 and not _POINTERS.isdisjoint(words(title[:300]))
        return points_at or is_for_reading(title) or is_for_reading(f"{title.rstrip(':*_ ')} change")

    def _item(self, block: range, text: str) -> None:
        nested = next((number for number in block[1:] if number in self.doc.items), block.stop)
        more = [self.doc.lines[n].strip() for n in range(block.start + 1, nested) if self.doc.kinds[n] == "text"]
        if introduces(text) and is_for_reading(text) and self.writable:
            return
        if leading_paths(text)[0] and not (nested < block.stop and re.fullmatch(r"\W*\w+\W*:\W*", text)):
            self._line(text)
            self.exceptions += [self.doc.text(block)] if has_exception(self.doc.text(block[1:])) else []
        elif nested < block.stop and not has_exception(text):
            self._line(text, len(text.split()) <= 3 or introduces(text))
            self._blocks(self.doc.lines_between(nested, block.stop, self.skipped))
        else:
            self._line(
                " ".join([text, *more, *(unmarked(self.doc.lines[n]) for n in range(nested, block.stop))]), False
            )

    def _line(self, text: str, is_title: bool = False) -> bool:
        if is_blank(text) and text.strip("`") not in ("*", "**", ".", "./", "**/*"):
            return False
        paths, note = leading_paths(text)
        if is_title and not any("/" in path or "." in path for path in paths):
            return False
        if not paths or (not self.writable and is_permitted(note)):
            self.prose.append(text)
        elif self.writable and is_for_reading(note):
            self._read_only[text] = paths
        else:
            self.paths += paths
            self.plain_words += [path for path in paths if may_be_a_word(path) and f"`{path}`" not in text]
            self.exceptions += [text] if _limits(note) else []
        return bool(paths)

    def _row(self, row: list[str], head: list[str]) -> None:
        named = [column for column, name in enumerate(head[: len(row)]) if PATH_COLUMNS & set(key(name).split())]
        for column in named or range(min(len(row), 2)):
            paths = leading_paths(row[column])[0]
            if paths and (named or any("/" in path or looks_like_file(path) for path in paths)):
                if self.writable and any(is_for_reading(cell) for cell in row if cell is not row[column]):
                    self._read_only[" | ".join(row)] = paths
                else:
                    self._line(row[column])
                return
        if not all(map(is_blank, row)):
            self.prose.append(" | ".join(row))

    def _fence(self, fence: int) -> None:
        """A list or a drawn tree of files. Of a tree only the leaves count; source code does not count at all."""
        if self.doc.language(fence) not in ("", "text", "txt", "plain", "plaintext", "tree", "bash", "sh", "gitignore"):
            return
        drawn = [
            re.sub(r"[│├└─]|[|`+\\]--|\|", lambda part: " " * len(part[0]), self.doc.lines[n])
            for n in self.doc.inside(fence)
        ]
        rows = [(len(line) - len(line.lstrip()), unmarked(line)) for line in drawn if line.strip()[:1] not in ("", "#")]
        folders: list[tuple[int, str]] = []
        for (depth, text), (next_depth, _) in zip(rows, [*rows[1:], (0, "")], strict=False):
            while folders and folders[-1][0] >= depth:
                folders.pop()
            prefix = folders[-1][1] if folders else ""
            paths = leading_paths(text)[0]
            if paths and next_depth > depth and (paths[0].endswith("/") or not looks_like_file(paths[0])):
                folders.append((depth, (prefix + paths[0].rstrip("/") + "/").removeprefix("./")[:2048]))
            elif paths:
                self._line(prefix + text)
            elif not self.writable:
                self._line(text)


def _limits(text: str) -> bool:
    """Whether this makes an exception, or names a file to leave alone."""
    is_negative = prohibits(text[:300]) or text.lstrip("( ").lower().startswith(("not ", "não ", "!"))
    return bool(text) and (has_exception(text) or (is_negative and ("/" in text or bool(mentions(text[:2048])))))


def mentioned(doc: Document) -> list[str]:
    """The paths that a file names, those of its File List first."""
    numbers: list[int] = []
    for section in doc.sections.values():
        if section.role in ("file list", "files") and not section.within(("qa", "files", "file list")):
            numbers += range(section.start, section.end)
    not_wanted = RECORDS | _NOT_FOR_CHANGING
    numbers += doc.lines_between(doc.front_matter.stop, len(doc.lines), not_wanted)
    return mentioned_in(doc.lines[number] for number in numbers if doc.kinds[number] in ("text", "heading"))


def mentioned_in(lines: Iterable[str]) -> list[str]:
    found: dict[str, None] = {}
    for line in lines:
        if ("/" in line or "`" in line) and "[Source:" not in line:
            found.update(dict.fromkeys(mentions(line[:2048])))
        if len(found) >= MOST_MENTIONS:
            break
    return list(found)[:MOST_MENTIONS]
