"""Every place where a file states its own status."""

import re

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.task import State
from aiox_delegate.tasks.markdown.blocks import box_of, unmarked
from aiox_delegate.tasks.markdown.document import LABEL, LISTS, Document, Section, split_label
from aiox_delegate.tasks.markdown.fields import Field, is_top, line_fields
from aiox_delegate.tasks.markdown.vocabulary import role_of, stage_of, state_of

WORDING = re.compile(r"[^\W\d_](?:[^\W_]++|[\u0300-\u036f]|[ _'’-](?=[^\W\d_])|(?<=for) @)*")
_LEAST_READY_FIRST: tuple[State, ...] = ("finished", "shelved", "draft", "blocked", "ready")


class Place(Struct, frozen=True):
    line: int
    start: int
    end: int
    wording: str
    is_yaml: bool = False
    ladder: tuple[int, ...] = ()  # The lines of a checklist of states, where the last one ticked is current.


def status_sections(doc: Document) -> list[Section]:
    return [section for section in doc.headed("status") if is_top(doc, section)]


def places(doc: Document, fields: list[Field]) -> list[Place]:
    found = [_in_field(doc, field) for field in fields if _is_status(field)]
    sections = status_sections(doc) + _empty_labels(doc, fields)
    found += [_under(doc, section) for section in sections]
    if not any(found):
        found = [_in_footer(doc)]
    by_line = {place.line: place for place in found if place}
    return [by_line[line] for line in sorted(by_line)]


def _empty_labels(doc: Document, fields: list[Field]) -> list[Section]:
    """The `Status:` labels at the head of the file whose value stands on a line below."""
    field_lines = {field.line for field in fields}
    labels = [section for section in doc.find("status") if section.level == LABEL]
    return [label for label in labels if not label.value and label.start in field_lines]


def _in_field(doc: Document, field: Field) -> Place | None:
    return _place(doc, field.line, field.start, field.end, field.is_yaml)


def _in_footer(doc: Document) -> Place | None:
    """Below the head of a file, only a lone label with a known word is the file's own status."""
    stated = []
    for section in doc.find("status"):
        if section.level == LABEL and section.parent and section.parent.level <= 2:
            stated += [field for field in line_fields(doc, section.start) if _is_status(field)]
    known = [field for field in stated if stage_of(field.value)]
    return _in_field(doc, known[0]) if len(known) == 1 else None


def read_status(doc: Document, fields: list[Field]) -> tuple[str | None, list[str]]:
    """The status and any warning. Of two that disagree, the one that stops a launch counts."""
    found = places(doc, fields)
    if not found:
        return None, []
    safest = min(found, key=lambda place: _LEAST_READY_FIRST.index(state_of(place.wording)))
    if len({stage_of(place.wording) for place in found}) == 1:
        return safest.wording, []
    listed = ", ".join(f"{place.wording} (line {place.line + 1})" for place in found[:5])
    return safest.wording, [f"the statuses disagree: {listed}; {safest.wording} counts"]


def _is_status(field: Field) -> bool:
    return role_of(field.name) == "status" and (field.name != "estado" or stage_of(field.value) is not None)


def _place(doc: Document, number: int, start: int, end: int, is_yaml: bool = False) -> Place | None:
    line = doc.lines[number]
    end = min(end, start + 300)
    start += _last_step(line[start:end])
    wording = WORDING.search(line, start, end)
    return Place(number, *wording.span(), wording[0], is_yaml) if wording else None


def _last_step(value: str) -> int:
    """Where the current status starts in `Draft → Ready`, `~~Draft~~ Ready` or `[x] Ready`."""
    steps = re.finditer(r"→|->|~~|\[[xX]\]|:\w+:", re.split(r"\(| [—–-] ", value)[0])
    return max((step.end() for step in steps if not step.start() or stage_of(value[step.end() :])), default=0)


def _under(doc: Document, section: Section) -> Place | None:
    """The status in a heading, or in the checklist, code block or line below it."""
    return _in_heading(doc, section) or _below_heading(doc, section)


def _in_heading(doc: Document, section: Section) -> Place | None:
    heading = doc.lines[section.start]
    separator = re.search(r"[:—–]| - ", heading)
    if not separator or section.level >= LABEL:
        return None
    return _place(doc, section.start, separator.end(), len(heading))


def _below_heading(doc: Document, section: Section) -> Place | None:
    blocks = [block.start for block in doc.walk(doc.content(section, LISTS))]
    if not blocks:
        return None
    first = blocks[0]
    ladder = tuple(number for number in blocks if box_of(doc.lines[number]))
    if len(ladder) > 1 and ladder[0] == first:
        return _on_ladder(doc, ladder)
    if first in doc.fences:
        return _in_fence(doc, doc.inside(first))
    if doc.kinds[first] != "text" or doc.is_row(first):
        return None
    return _in_text(doc, first)


def _in_fence(doc: Document, inside: range) -> Place | None:
    if len(inside) == 1 and stage_of(doc.lines[inside[0]]):
        return _on_line(doc, inside[0])
    return None


def _on_ladder(doc: Document, ladder: tuple[int, ...]) -> Place | None:
    ticked = [number for number in ladder if "x" in box_of(doc.lines[number])]
    place = _on_line(doc, ticked[-1] if ticked else ladder[0])
    return replace(place, ladder=ladder) if place else None


def _in_text(doc: Document, number: int) -> Place | None:
    """A line such as `Current: Ready` counts only if its value is a known status."""
    line = doc.lines[number]
    label = split_label(line)
    if not label or label[1] >= len(line.rstrip()) or stage_of(label[0]):
        return _on_line(doc, number)
    value = _place(doc, number, label[1], len(line))
    return value if value and stage_of(value.wording) else None


def _on_line(doc: Document, number: int) -> Place | None:
    line = doc.lines[number].rstrip()
    return _place(doc, number, len(line) - len(unmarked(line)), len(line))
