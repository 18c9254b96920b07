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
    task = read_work_item(doc, fields, "aiox-story")
    return replace(task, id=_id(fields, heading_id), title=title or value_of(fields, "title", "titulo") or "")


def _id(fields: list[Field], heading_id: str | None) -> str | None:
    declared = value_of(fields, "story id", "storyid", "id")
    for name in (declared, heading_id, value_of(fields, "number"), _story_field(fields)):
        if name and (" " not in name or re.match(r"\S*\d", name)):
            return name.split()[0].rstrip(".:")
    return None


def _story_field(fields: list[Field]) -> str:
    """The field `story` may hold only the number within the epic, a link or a title."""
    story = value_of(fields, "story") or ""
    epic = value_of(fields, "epic") or ""
    if epic.isdecimal() and story.isdecimal():
        return f"{epic}.{story}"
    return story.lstrip("[").partition("]")[0]


def _split_title(heading: str) -> tuple[str | None, str]:
    """The id and the title. `OAuth2 login` has no id, though `M2: Login` and `Story M2 Login` do."""
    opening = re.match(_OPENING, heading)
    rest = heading[opening.end() :] if opening else heading
    is_announced = bool(opening and opening[1]) and rest[:1] != ":"
    rest = rest.lstrip(_SEPARATORS + "#")
    first = re.match(r"\[?([\w.-]++)(\]|\s*+(?:[:—–·|*-]|$))?", rest)
    if first and _is_id(first[1], is_set_off=is_announced or first[2] is not None):
        return first[1], rest[first.end() :].lstrip(_SEPARATORS).rstrip("* ")
    return None, rest.rstrip("* ")


def _is_id(word: str, *, is_set_off: bool) -> bool:
    if re.search(r"[.-]\d|^\d+$", word):
        return True
    has_number = any(map(str.isdigit, word))
    return is_set_off and (has_number or (word.isupper() and "-" in word))
