"""Every place where a file states its own status."""

import re

from msgspec import Struct

from aiox_delegate.model.task import State
from aiox_delegate.tasks.markdown.blocks import box_of, unmarked
from aiox_delegate.tasks.markdown.document import LABEL, LISTS, Document, Section, split_label
from aiox_delegate.tasks.markdown.fields import Field, is_top, line_fields
from aiox_delegate.tasks.markdown.vocabulary import role_of, stage_of, state_of

WORDING = re.compile(r"[^\W\d_](?:[^\W_]++|[\u0300-\u036f]|[ _'-](?=[^\W\d_])|(?<=for) @)*")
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
    found = [_place(doc, field.line, field.start, field.end, field.is_yaml) for field in fields if _is_status(field)]
    labels = [section for section in doc.find("status") if section.level == LABEL and not section.value]
    named = {field.line for field in fields}
    found += [_under(doc, section) for section in status_sections(doc) + [s for s in labels if s.start in named]]
    if not any(found):
        # A footer may hold it, but further down only a known word is the file's own status.
        later = (s for s in doc.find("status") if s.level == LABEL and s.parent and s.parent.level <= 2)
        stated = (field for section in later for field in line_fields(doc, section.start) if stage_of(field.value))
        found = [_place(doc, field.line, field.start, field.end) for field in stated if _is_status(field)]
        found = found if len(found) == 1 else []
    return sorted({place.line: place for place in found if place}.values(), key=lambda place: place.line)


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
    line = doc.lines[section.start]
    inline = re.search(r"[:—–]| - ", line) if section.level < LABEL else None
    if inline and (place := _place(doc, section.start, inline.end(), len(line))):
        return place
    blocks = [block.start for block in doc.walk(doc.content(section, LISTS))]
    ladder = tuple(number for number in blocks if box_of(doc.lines[number]))
    if len(ladder) > 1 and ladder[0] == blocks[0]:
        current = next((number for number in reversed(ladder) if "x" in box_of(doc.lines[number])), ladder[0])
        place = _on_line(doc, current)
        return place and Place(current, place.start, place.end, place.wording, ladder=ladder)
    if blocks and blocks[0] in doc.fences and len(inside := doc.inside(blocks[0])) == 1:
        return _on_line(doc, inside[0]) if stage_of(doc.lines[inside[0]]) else None
    if not blocks or doc.kinds[blocks[0]] != "text" or doc.is_row(blocks[0]):
        return None
    label = split_label(doc.lines[blocks[0]])
    if label and label[1] < len(doc.lines[blocks[0]].rstrip()) and not stage_of(label[0]):
        value = _place(doc, blocks[0], label[1], len(doc.lines[blocks[0]]))
        return value if value and stage_of(value.wording) else None
    return _on_line(doc, blocks[0])


def _on_line(doc: Document, number: int) -> Place | None:
    line = doc.lines[number].rstrip()
    return _place(doc, number, len(line) - len(unmarked(line)), len(line))
