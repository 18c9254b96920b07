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
_EVERYTHING = ("*", "**", ".", "./", "**/*")
_LISTING_LANGUAGES = ("", "text", "txt", "plain", "plaintext", "tree", "bash", "sh", "gitignore")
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
        self.plain_words: list[str] = []  # The paths that may be only a word, such as `auth`.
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
        elif not label or label.value or re.search("[./]", text):
            self._line(text, introduces(text))
            walk.wrapped_line = number + 1 if self._breaks_off(text) else None

    def _breaks_off(self, text: str) -> bool:
        """Whether the line was taken as prose, and stops in the middle of a sentence."""
        return self.prose[-1:] == [text] and text[-1].isalpha() and text.count(" ") > 3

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
        if introduces(text) and is_for_reading(text) and self.writable:
            return
        first_nested = next((number for number in block[1:] if number in self.doc.items), block.stop)
        nested = range(first_nested, block.stop)
        is_title_of_nested = nested and re.fullmatch(r"\W*\w+\W*:\W*", text)
        if leading_paths(text)[0] and not is_title_of_nested:
            self._item_with_paths(block, text)
        elif nested and not has_exception(text):
            self._line(text, len(text.split()) <= 3 or introduces(text))
            self._blocks(self.doc.lines_between(nested.start, nested.stop, self.skipped))
        else:
            self._line(self._as_one_line(block, text, nested))

    def _item_with_paths(self, block: range, text: str) -> None:
        self._line(text)
        if has_exception(self.doc.text(block[1:])):
            self.exceptions.append(self.doc.text(block))

    def _as_one_line(self, block: range, text: str, nested: range) -> str:
        doc = self.doc
        own_lines = range(block.start + 1, nested.start)
        wrapped = [doc.lines[number].strip() for number in own_lines if doc.kinds[number] == "text"]
        nested_lines = [unmarked(doc.lines[number]) for number in nested]
        return " ".join([text, *wrapped, *nested_lines])

    def _line(self, text: str, is_title: bool = False) -> bool:
        """Takes the line as paths or as prose, and says whether it opens with a path."""
        if is_blank(text) and text.strip("`") not in _EVERYTHING:
            return False
        paths, note = leading_paths(text)
        if is_title and not re.search("[./]", "".join(paths)):
            return False
        if not paths or (not self.writable and is_permitted(note)):
            self.prose.append(text)
        elif self.writable and is_for_reading(note):
            self._read_only[text] = paths
        else:
            self._add_paths(text, paths, note)
        return bool(paths)

    def _add_paths(self, text: str, paths: list[str], note: str) -> None:
        self.paths += paths
        self.plain_words += [path for path in paths if may_be_a_word(path) and f"`{path}`" not in text]
        if _limits(note):
            self.exceptions.append(text)

    def _row(self, row: list[str], head: list[str]) -> None:
        cell = _cell_with_paths(row, head)
        if cell is None:
            if not all(map(is_blank, row)):
                self.prose.append(" | ".join(row))
        elif self.writable and any(is_for_reading(other) for other in row if other is not cell):
            self._read_only[" | ".join(row)] = leading_paths(cell)[0]
        else:
            self._line(cell)

    def _fence(self, fence: int) -> None:
        """A list or a drawn tree of files. Of a tree only the leaves count; source code does not count at all."""
        if self.doc.language(fence) not in _LISTING_LANGUAGES:
            return
        rows = _tree_rows(self.doc.lines[number] for number in self.doc.inside(fence))
        folders: list[tuple[int, str]] = []
        for (depth, text), (next_depth, _) in zip(rows, [*rows[1:], (0, "")], strict=False):
            while folders and folders[-1][0] >= depth:
                folders.pop()
            prefix = folders[-1][1] if folders else ""
            paths = leading_paths(text)[0]
            if paths and next_depth > depth and _may_be_a_folder(paths[0]):
                folder = f"{prefix}{paths[0].rstrip('/')}/".removeprefix("./")
                folders.append((depth, folder[:2048]))
            elif paths:
                self._line(prefix + text)
            elif not self.writable:
                self._line(text)


def _cell_with_paths(row: list[str], head: list[str]) -> str | None:
    """Where the head names no column of paths, one of the first two cells must plainly hold a path."""
    named = [cell for cell, name in zip(row, head, strict=False) if PATH_COLUMNS & set(key(name).split())]
    for cell in named or row[:2]:
        paths = leading_paths(cell)[0]
        if paths and (named or any("/" in path or looks_like_file(path) for path in paths)):
            return cell
    return None


def _tree_rows(lines: Iterable[str]) -> list[tuple[int, str]]:
    """The depth and the text of each line of a drawn tree. Its branches count as indentation."""
    rows = []
    for drawn in lines:
        line = re.sub(r"[│├└─]|[|`+\\]--|\|", lambda branch: " " * len(branch[0]), drawn)
        if line.strip()[:1] not in ("", "#"):
            depth = len(line) - len(line.lstrip())
            rows.append((depth, unmarked(line)))
    return rows


def _may_be_a_folder(path: str) -> bool:
    return path.endswith("/") or not looks_like_file(path)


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
