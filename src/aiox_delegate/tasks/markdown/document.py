"""A markdown file as sections. A section starts at a heading, a bold label or a plain `Label:` line."""

import re
from collections.abc import Iterable, Iterator, Set

from msgspec import Struct

from aiox_delegate.model.text import uncoloured
from aiox_delegate.tasks.markdown.blocks import MARKER, Blocks, box_of, indent_of, is_divider, unmarked
from aiox_delegate.tasks.markdown.vocabulary import RECORDS, Role, key, role_of

Roles = tuple[Role, ...] | Set[Role]
LABEL, ITEM_LABEL = 7, 8  # Their levels, below every heading's.
NUMBERED = re.compile(
    r"[^\w`]{0,8}+(?i:AC|CA|criterion|crit[eé]rio)(?:[ _#-]{0,2}+|-[A-Z]{1,6}+[.-]?)(\d[\w.]*+(?>(?:-\d++)*))"
)
SCENARIO = re.compile(r"[\W_]{0,8}+(?:(scenario|cen[aá]rio|escenario)|(given|dad[oa]s?)|when|then|and|but|quando|"
                      r"ent[aã]o|cuando|entonces|e|y|mas|pero)(?![^\W_]|-)", re.IGNORECASE)  # fmt: skip
_LABEL = re.compile(r"([^:`|]{1,100}+):|[^\w*]{0,4}+(\*\*|__)([^*`]{1,100}?)(?<!\.)\2[ \t]*+(?:\([^()]*+\))?\s*+$")
_ALSO_TOPICS: tuple[Role, ...] = ("tasks", "status", "depends", "blocks", "change log", "qa")
LISTS: tuple[Role, ...] = ("criteria", "done", "allowed", "forbidden", "non-goals", "checks")


class Section(Struct, eq=False):
    start: int
    end: int
    level: int
    title: str
    role: Role | None
    value: str = ""  # What follows the colon on the same line.
    parent: "Section | None" = None

    def within(self, roles: Roles) -> bool:
        return self.parent is not None and (self.parent.role in roles or self.parent.within(roles))


def split_label(line: str) -> tuple[str, int] | None:
    """The name in `**Name:** value`, `Name: value` or `**Name**`, and the column where the value starts."""
    start = len(line) - len(line.lstrip(" \t>"))
    marker = MARKER.match(line, start)
    label = _LABEL.match(line, marker.end() if marker else start)
    if not label or line.startswith("//", label.end()):
        return None
    if label[3]:
        return label[3], len(line)
    closing = next((mark for mark in ("**", "__", "*", "_") if label[1].count(mark) == 1), "")
    return label[1], label.end() + (len(closing) if line.startswith(closing, label.end()) else 0)


def _with_plain_marks(line: str) -> str:
    """Replaces a web page's spaces and a label's full-width colon. Every character keeps its column."""
    if line.isascii():
        return line
    line = line.replace("\xa0", " ")
    label, colon, value = line.partition("：")
    if colon and ":" not in label and (role_of(label) or re.match(r"(?i)\W*+(?:story|task)\b", label)):
        return f"{label}:{value}"
    return line


class Document(Blocks):
    def __init__(self, text: str) -> None:
        parts = re.split(r"(\r\n|\n|\r)", text)
        self.line_ends = parts[1::2]
        self.saved = parts[::2] if parts[-1] else parts[:-1:2]
        self.written = [uncoloured(line) for line in self.saved]  # Text that was piped from a terminal has colours.
        super().__init__([_with_plain_marks(line) for line in self.written])
        self.sections: dict[int, Section] = {}  # By first line, in order.
        self._read_sections()

    def find(self, *roles: Role) -> list[Section]:
        """The outermost sections with these roles, outside the records of past work."""
        outer = RECORDS.union(roles)
        return [section for section in self.sections.values() if section.role in roles and not section.within(outer)]

    def headed(self, *roles: Role) -> list[Section]:
        return [section for section in self.find(*roles) if section.level < LABEL]

    def content(self, section: Section, without: Roles = ()) -> list[int]:
        """The lines under a section, less records and the subsections in `without`."""
        return self.lines_between(section.start + 1, min(section.end, self.end), RECORDS.union(without))

    def lines_between(self, start: int, end: int, without: Roles) -> list[int]:
        found = []
        while start < end:
            if (section := self.sections.get(start)) and section.role in without:
                start = section.end
            else:
                found.append(start)
                start += 1
        return found

    def walk(self, numbers: Iterable[int]) -> Iterator[range]:
        """Each outermost list item or fence whole, and each other line that says something."""
        wanted, position = set(numbers), 0
        for number in sorted(wanted):
            if number < position or self.kinds[number] in ("blank", "hidden", "rule"):
                continue
            end = self.fences.get(number) or self.items.get(number, number + 1)
            position = next((line for line in range(number, end) if line not in wanted), end)
            if not (self.is_row(number) and is_divider(self.lines[number])):
                yield range(number, position)

    def text(self, numbers: Iterable[int]) -> str:
        return "\n".join(self.lines[number] for number in numbers).strip()

    def last_line(self, section: Section) -> int:
        """The last line that belongs to a section, before any rule and the signature under it."""
        numbers = range(section.start, max(min(section.end, self.end), section.start + 1))
        rules = [number for number in numbers[2:] if self.kinds[number] == "rule"]
        if rules and not any(
            n in self.items or n in self.headings or self.is_row(n) for n in range(rules[-1], numbers.stop)
        ):
            numbers = range(section.start, rules[-1])
        last = next(number for number in reversed(numbers) if self.kinds[number] not in ("blank", "rule"))
        return last + (last in self.underlined and last in self.headings)

    def _read_sections(self) -> None:
        opened: list[Section] = []
        for number, kind in enumerate(self.kinds):
            if kind not in ("heading", "text") or not (section := self._heading(number) or self._label(number)):
                continue
            while opened and (opened[-1].end <= number or LABEL > section.level <= opened[-1].level):
                closed = opened.pop()
                closed.end = min(closed.end, number)
            section.parent = opened[-1] if opened else None
            if section.level == ITEM_LABEL and _is_only_an_item(section):
                continue
            if not self._suits_its_place(section):
                section.role = None
            if section.within({"testing"}) and key(section.title) in ("commands", "comandos"):
                section.role = "checks"
            self.sections[number] = section
            opened.append(section)

    def _suits_its_place(self, section: Section) -> bool:
        """Some titles have their meaning only in one place."""
        parent = section.parent
        if section.role in ("scope", "non-goals") and key(section.title) in ("in", "out", "fora"):
            before = next(reversed(self.sections.values()), None)
            return section.within({"scope"}) or (before is not None and before.role == "scope")
        if section.role == "file list" and "list" not in key(section.title):
            # Elsewhere, "Modified files" is part of a plan.
            return section.level < LABEL and (
                not parent or parent.level == 1 or parent.role in ("dev record", "status")
            )
        if section.role == "never":
            return not section.within({"forbidden", "non-goals"})
        if section.role == "forbidden" and section.within({"criteria"}):
            # "No changes to the API" above checkboxes is a group of criteria.
            first = next((line for line in self.lines[section.start + 1 : section.start + 3] if line.strip()), "")
            return not (box_of(first) or NUMBERED.match(unmarked(first)))
        if parent and 1 < parent.level < section.level < LABEL and section.role in _ALSO_TOPICS:
            # Among criteria or requirements, "Status" or "Changelog" is what the work is about.
            is_demand = parent.role == "criteria" or key(parent.title) in ("requirements", "requisitos")
            return not is_demand or (section.role == "qa" and not key(section.title).endswith(("qa", "review")))
        return True

    def _heading(self, number: int) -> Section | None:
        title = self.lines[number].strip()
        if number in self.headings:
            title = title.strip("#").strip()
        elif self.underlined.get(number) == 1 or (
            number in self.underlined and ":" not in title[:-1] and role_of(title)
        ):
            self.headings[number], self.kinds[number] = self.underlined[number], "heading"
        else:
            return None
        role, value = role_of(title), title.partition(":")[2].strip()
        if role in ("story", "criteria") and self.headings[number] == 1 and value:
            role = None  # A title, as in "Story: Export".
        return Section(number, len(self.lines), self.headings[number], title, role, value)

    def _label(self, number: int) -> Section | None:
        if not (label := self._label_at(number)):
            return None
        title, role, value = label
        if number in self.items:
            return Section(number, self.items[number], ITEM_LABEL, title, role, value) if role else None
        return Section(number, self._label_end(number, bool(value), role is not None), LABEL, title, role, value)

    def _label_at(self, number: int) -> tuple[str, Role | None, str] | None:
        """A known label, or any other that stands alone on its line."""
        line = self.lines[number]
        if ":" not in line and "**" not in line and "__" not in line:
            heads_list = number not in self.items and (number + 1 in self.items or number + 2 in self.items)
            role = role_of(line) if heads_list and len(line) < 40 and "." not in line else None
            return (line.strip(), role, "") if role in LISTS else None
        if not (label := split_label(line)) or NUMBERED.match(label[0]) or unmarked(line[:16])[:1] == "[":
            return None
        role, value = role_of(label[0]), line[label[1] :].strip()
        if value and label[0].count("**") == 1 and not line[: label[1]].endswith("**"):
            value = value.replace("**", "", 1).strip()
        if role is None and (value or SCENARIO.match(label[0])):
            return None
        return label[0].strip("*_ "), role, value

    def _label_end(self, start: int, has_value: bool, can_group: bool) -> int:
        """A label covers its line and the list, table, fence or run of lines that comes next."""
        started, grouped, in_list = has_value, False, False
        margin = indent_of(self.lines[start])
        for number in range(start + 1, len(self.lines)):
            kind, line = self.kinds[number], self.lines[number]
            if kind in ("heading", "rule") or number in self.underlined:
                return number
            if kind != "text" or number in self.items or self.is_row(number):
                if has_value and kind != "blank" and self.kinds[start + 1] == "blank":
                    return number
                in_list = in_list or kind in ("text", "code")
                started = started or in_list
            elif label := self._label_at(number):
                if in_list and indent_of(line) > margin:
                    continue
                if label[1] or not can_group or (started and not grouped):
                    return number
                grouped = True
            elif not (indent_of(line) > margin or NUMBERED.match(line) or SCENARIO.match(line)):
                if has_value or (started and (in_list or self.kinds[number - 1] == "blank")):
                    return number
                started = True
            else:
                started = True
        return len(self.lines)


def _is_only_an_item(section: Section) -> bool:
    """`- Forbidden: answers 403` is a criterion or a note, and no list of paths."""
    if section.within(("criteria", "success", "done", "non-goals", "checks")) or section.role in RECORDS:
        return True
    vague = section.role in LISTS and " " not in key(section.title)
    return vague and section.within(("tasks", "notes", "steps", "story"))
