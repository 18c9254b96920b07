"""AIOX and BMAD stories."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Task
from aiox_delegate.tasks.markdown.contract import read_work_item
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import Field, title_of, value_of

_OPENING = r"(?i)[\W_]*+(?:epic[ \w.-]{1,9}?[\s,:—–·|-]++(?=story))?(?:(?:user )?(story|hist[oó]ria)(?![\w-])[\s#]*+)?"
_SEPARATORS = " \t:—–·|*-"


def read(doc: Document, fields: list[Field]) -> Task:
    heading = title_of(doc)
    heading_id, title = _split_title(heading.title[:500] if heading else "")
    # `story` may be only the number within the epic, a link or a title.
    story, epic = value_of(fields, "story") or "", value_of(fields, "epic") or ""
    story = f"{epic}.{story}" if epic.isdecimal() and story.isdecimal() else story.lstrip("[").partition("]")[0]
    named = [value_of(fields, "story id", "storyid", "id"), heading_id, value_of(fields, "number"), story]
    ids = (name.split()[0].rstrip(".:") for name in named if name and (" " not in name or re.match(r"\S*\d", name)))
    task = read_work_item(doc, fields, "aiox-story")
    return replace(task, id=next(ids, None), title=title or value_of(fields, "title", "titulo") or "")


def _split_title(heading: str) -> tuple[str | None, str]:
    """The id and the title. `OAuth2 login` has no id, though `M2: Login` and `Story M2 Login` do."""
    opening = re.match(_OPENING, heading)
    rest = heading[opening.end() :] if opening else heading
    is_announced = bool(opening and opening[1]) and rest[:1] != ":"
    rest = rest.lstrip(_SEPARATORS + "#")
    if first := re.match(r"\[?([\w.-]++)(\]|\s*+(?:[:—–·|*-]|$))?", rest):
        name, is_set_off = first[1], is_announced or first[2] is not None
        has_number = any(map(str.isdigit, name))
        if (is_set_off and (has_number or (name.isupper() and "-" in name))) or re.search(r"[.-]\d|^\d+$", name):
            return name, rest[first.end() :].lstrip(_SEPARATORS).rstrip("* ")
    return None, rest.rstrip("* ")
