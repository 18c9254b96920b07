"""The facts at the head of a file: front matter, fenced YAML, `**Name:** value` lines and field tables.

YAML is read by line. Authors' YAML is often invalid (`executor: @dev`), and writing back needs each value's place.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from aiox_delegate.tasks.markdown.blocks import cell_spans, indent_of
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section, split_label
from aiox_delegate.tasks.markdown.vocabulary import key, table

_NAMED = r"(?i)\W{0,8}+(?:(?:epic[\w.-]{1,9})?story|task)\W{0,3}?(?:$|:|[\w.-]{0,20}?\d)"
_OWN_GROUPS = ("story", "task", "metadata", "meta", "frontmatter")
_EXECUTOR_FIELDS = (
    "executor", "agente executor", "executor agent", "responsavel", "agente responsavel", "responsable",
    "orchestrator", "agent", "agente", "primary agent", "assigned agent", "assigned", "assignee",
)  # fmt: skip
_AGENTS = table({
    "dev": "dev, dex, james, developer, desenvolvedor, desarrollador",
    "PO": "po, pax, product owner",
    "PM": "pm, morgan, product manager",
    "QA": "qa, quinn, test architect, quality assurance",
    "SM": "sm, river, scrum master",
    "DevOps": "devops, github devops, gage",
    "architect": "architect, aria, winston, arquiteto, arquiteta, arquitecto",
})  # fmt: skip


class Field(Struct, frozen=True):
    name: str
    line: int
    start: int
    end: int
    value: str
    is_yaml: bool = False


def title_of(doc: Document) -> Section | None:
    """The story's or task's own heading, which a wiki export may have put below another."""
    first = [doc.sections[number] for number in sorted(doc.headings)[:3] if number in doc.sections]
    candidates = list(filter(_may_be_a_title, first))
    named = next(filter(_names_a_story_or_task, candidates), None)
    return named or next((section for section in candidates if section.level == 1), None)


def _may_be_a_title(section: Section) -> bool:
    return section.role is None or (section.role == "story" and bool(section.value))


def _names_a_story_or_task(section: Section) -> bool:
    return bool(re.match(_NAMED, section.title)) and (section.level == 1 or "story" in section.title.lower())


def _header_lines(doc: Document) -> list[int]:
    """The lines above the first section, and those that open a section of metadata. Front matter is left out."""
    title = title_of(doc)
    end = min((number for number in doc.headings if not title or number > title.start), default=len(doc.lines))
    numbers = set(doc.lines_between(0, end, ("criteria", "done", "tasks", "qa")))
    for section in doc.headed("metadata", "status", "story", "definition"):
        if is_top(doc, section):
            below = (number for number in range(section.start + 1, section.end) if number in doc.headings)
            numbers.update(range(section.start, next(below, section.end)))
    return sorted(numbers.difference(doc.front_matter))


def header_fields(doc: Document) -> list[Field]:
    found = list(yaml_fields(doc, doc.front_matter))
    for number in _header_lines(doc):
        if number in doc.fences and doc.language(number) in ("yaml", "yml"):
            found += yaml_fields(doc, doc.inside(number))
        elif doc.is_row(number):
            found += _row_fields(doc, number)
        elif doc.kinds[number] == "text":
            found += line_fields(doc, number)
    return found


def is_top(doc: Document, section: Section) -> bool:
    """Whether a heading speaks of the whole file, and not of one of its parts."""
    parent = section.parent
    if section.level >= LABEL:
        return False
    return (
        not parent
        or parent.role in ("metadata", "story")
        or parent.start == next(iter(doc.headings))
        or parent.level == 1
    )


def value_of(fields: list[Field], *names: str) -> str | None:
    """The first value under the first of these names that has one."""
    for name in names:
        for field in fields:
            value = field.value.strip("*`'\" \t") if field.name == name else None
            if value:
                return value
    return None


def other_role(fields: list[Field]) -> str | None:
    """Who is to do the work, unless a developer is among them."""
    named = re.split(r"[^\w -]| - | (?:and|or|e|ou|y) ", value_of(fields, *_EXECUTOR_FIELDS) or "")
    roles = [_AGENTS.get(key(re.sub(r"(?i)\bagente?\b", "", name))) for name in named]
    return None if "dev" in roles else next(filter(None, roles), None)


def yaml_fields(doc: Document, numbers: range) -> Iterator[Field]:
    group, margin, inner = "", None, None
    for number in numbers:
        line = doc.lines[number]
        after_colon = "" if "：" in doc.written[number] else r"(?=\s|$)"  # A full-width colon holds its own space.
        pair = re.match(r"\s*+([\w\"'][\w \"'-]{0,60}+):" + after_colon, line)
        if not pair:
            continue
        name, indent = key(pair[1]), indent_of(line)
        if margin is None or indent <= margin:
            group, margin, inner = name, indent, None
        else:
            inner = inner or indent
            if group not in _OWN_GROUPS or indent != inner:
                continue
        end = _end_of_yaml_value(line, pair.end())
        yield Field(name, number, pair.end(), end, line[pair.end() : end].strip(), is_yaml=True)


def _end_of_yaml_value(line: str, start: int) -> int:
    comment = line.find(" #", start)
    is_quoted = line.rstrip()[-1] in "\"'"
    return len(line) if comment < 0 or is_quoted else comment


def line_fields(doc: Document, number: int) -> Iterator[Field]:
    """One line may hold several, as in `**Sprint:** 4 | **Status:** Done`."""
    start = 0
    for part in re.split(r"(?<=\s[|·•])(?=\s)|(?<=[^\s*>+-]\s)(?=\s{0,3}\*\*[\w ]{1,30}:\*\*)", doc.lines[number]):
        if label := split_label(part):
            value = part[label[1] :].rstrip("|·• \t")
            yield Field(key(label[0]), number, start + label[1], start + label[1] + len(value), value.strip())
        start += len(part)


def _row_fields(doc: Document, number: int) -> Iterator[Field]:
    """A row of a name and its value, or the only row under a head of names."""
    line = doc.lines[number]
    spans = cell_spans(line)
    if doc.is_table_head(number - 2) and not doc.is_row(number + 1):
        head = doc.lines[number - 2]
        for (left, right), (start, end) in zip(cell_spans(head), spans, strict=False):
            yield Field(key(head[left:right]), number, start, end, line[start:end].strip())
    if len(spans) == 2 and (not doc.is_table_head(number) or "**" in line[: spans[0][1]]):
        yield Field(key(line[slice(*spans[0])]), number, *spans[1], line[slice(*spans[1])].strip())
