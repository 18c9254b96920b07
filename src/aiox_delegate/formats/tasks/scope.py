"""The lists of files that may and may not change."""

import re
from collections.abc import Iterable

from aiox_delegate.formats.tasks.blocks import cells, split_inline, unmarked
from aiox_delegate.formats.tasks.document import LABEL, Document, Section
from aiox_delegate.formats.tasks.paths import (
    MOST_MENTIONS,
    has_exception,
    is_for_reading,
    leading_paths,
    looks_like_file,
    mentions,
)
from aiox_delegate.formats.tasks.vocabulary import RECORDS, Role, is_blank, key, words

_OTHER_LISTS: frozenset[Role] = frozenset(
    (
        "allowed",
        "forbidden",
        "reading",
        "non-goals",
        "criteria",
        "done",
        "success",
        "checks",
        "tasks",
        "depends",
        "blocks",
    )
)
PATH_COLUMNS = frozenset(
    "file files path paths filename location arquivo arquivos ficheiro caminho archivo ruta directory".split()
)


class PathList:
    """What some sections list: `paths`, lines of `prose`, and the `exceptions` that either makes."""

    def __init__(self, doc: Document, sections: Iterable[Section], *, writable: bool) -> None:
        self.doc = doc
        self.writable = writable
        self.skipped = _OTHER_LISTS - ({"allowed"} if writable else {"forbidden", "reading"})
        self.paths: list[str] = []
        self.prose: list[str] = []
        self.exceptions: list[str] = []
        for section in sections:
            self._section(section)
        self.exceptions += [line for line in self.prose if has_exception(line)]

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
        parts = split_inline(value)
        cut = next((n for n, part in enumerate(parts) if has_exception(part) and not leading_paths(part)[0]), None)
        cut = 0 if inverted else cut
        for part in parts[:cut]:
            self._line(part)
        if cut is not None:
            self.prose.append(" ".join([*([self.prose.pop()] if inverted else []), ", ".join(parts[cut:])]))
        return cut is not None

    def _blocks(self, numbers: Iterable[int], inverted: bool = False) -> None:
        doc, head, about_a_file = self.doc, [], 0
        for block in doc.walk(numbers):
            number, text = block.start, unmarked(doc.lines[block.start])
            level = doc.headings.get(number, LABEL)
            if about_a_file and level > about_a_file:
                continue  # Notes on the file that a sub-heading names.
            if number in doc.headings:
                title = unmarked(doc.sections[number].title)
                is_file = any(looks_like_file(path) for path in leading_paths(title)[0])
                about_a_file, inverted = level if is_file and self._line(title) else 0, self._inverts(title)
            elif inverted and self.prose and (number in doc.items or number in doc.fences):
                self.prose[-1] += " " + " ".join(doc.text(block).split())
            elif number in doc.fences:
                self._fence(number)
            elif doc.is_table_head(number):
                head = cells(doc.lines[number])
            elif doc.is_row(number):
                self._row(cells(doc.lines[number]), head)
            elif number in doc.sections and doc.sections[number].role:
                self._inline(doc.sections[number].value, inverted)
                self._blocks(block[1:], inverted)
            elif number in doc.items:
                self._item(block, text)
            elif has_exception(text) and not leading_paths(text)[0]:
                self.prose.append(text)
                inverted = text.rstrip("*_ ").endswith(":")
            elif number not in doc.sections or doc.sections[number].value or "." in text or "/" in text:
                self._line(text, introduces=text.rstrip("*_ ").endswith(":"))

    def _item(self, block: range, text: str) -> None:
        nested = next((number for number in block[1:] if number in self.doc.items), block.stop)
        more = [self.doc.lines[n].strip() for n in range(block.start + 1, nested) if self.doc.kinds[n] == "text"]
        if text.rstrip("*_ ").endswith(":") and is_for_reading(text) and self.writable:
            return
        if leading_paths(text)[0] and not (nested < block.stop and re.fullmatch(r"\W*\w+\W*:\W*", text)):
            self._line(text)
            self.exceptions += [self.doc.text(block)] if has_exception(self.doc.text(block[1:])) else []
        elif nested < block.stop and not has_exception(text):
            self._line(text, introduces=len(text.split()) <= 3 or text.rstrip("*_ ").endswith(":"))
            self._blocks(self.doc.lines_between(nested, block.stop, self.skipped))
        else:
            self._line(
                " ".join([text, *more, *(unmarked(self.doc.lines[n]) for n in range(nested, block.stop))]), False
            )

    def _line(self, text: str, introduces: bool = False) -> bool:
        if is_blank(text) and text.strip("`") not in ("*", "**", ".", "./", "**/*"):
            return False
        paths, note = leading_paths(text)
        if introduces and not any("/" in path or "." in path for path in paths):
            return False
        if not paths:
            self.prose.append(text)
        elif not (self.writable and is_for_reading(note)):
            self.paths += paths
            self.exceptions += [text] if has_exception(note) else []
        return bool(paths)

    def _row(self, row: list[str], head: list[str]) -> None:
        named = [column for column, name in enumerate(head[: len(row)]) if PATH_COLUMNS & set(key(name).split())]
        for column in named or range(min(len(row), 2)):
            paths = leading_paths(row[column])[0]
            if paths and (named or any("/" in path or looks_like_file(path) for path in paths)):
                if not (self.writable and any(is_for_reading(cell) for cell in row if cell is not row[column])):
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


def mentioned(doc: Document) -> list[str]:
    """The paths that a file names, those of its File List first."""
    lists = [section for section in doc.sections.values() if section.role in ("file list", "files")]
    listed = [
        number
        for section in lists
        if not section.within(("qa", "files", "file list"))
        for number in range(section.start, section.end)
    ]
    others = doc.lines_between(doc.front_matter.stop, len(doc.lines), RECORDS | {"forbidden", "non-goals", "reading"})
    found: dict[str, None] = {}
    for number in (*listed, *others):
        line = doc.lines[number]
        if doc.kinds[number] in ("text", "heading") and ("/" in line or "`" in line) and "[Source:" not in line:
            found.update(dict.fromkeys(mentions(line[:2048])))
            if len(found) >= MOST_MENTIONS:
                break
    return list(found)[:MOST_MENTIONS]
