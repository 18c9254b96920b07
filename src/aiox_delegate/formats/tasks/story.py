"""AIOX and BMAD stories."""

import re

from msgspec.structs import replace

from aiox_delegate.formats.tasks.contract import read_work_item
from aiox_delegate.formats.tasks.document import Document
from aiox_delegate.formats.tasks.fields import Field, title_of, value_of
from aiox_delegate.model.task import Accepted, Task

_TITLE = (
    r"(?i)[\W_]*+(?:(?:user )?(?:story|hist[oó]ria)(?![\w-])[\s:#]*+)?(?:\[?([\w.-]*\d[\w.-]*+)\]?)?[\s:—–·|*-]*+(.*)"
)


def read(doc: Document, fields: list[Field]) -> Task:
    heading = title_of(doc)
    parts = re.match(_TITLE, heading.title[:500]) if heading else None
    heading_id, title = parts.groups() if parts else (None, "")
    # `story` may be only the number within the epic, or a title.
    named = [
        value_of(fields, "story id", "storyid", "id"),
        heading_id,
        value_of(fields, "number"),
        value_of(fields, "story"),
    ]
    ids = (name.split()[0].rstrip(".:") for name in named if name and (" " not in name or re.match(r"\S*\d", name)))
    task = read_work_item(doc, fields, "aiox-story")
    return replace(task, id=next(ids, None), title=title.strip("* ") or value_of(fields, "title", "titulo") or "")


def write(doc: Document, fields: list[Field], news: Accepted) -> str:
    from aiox_delegate.formats.tasks import records, status
    from aiox_delegate.formats.tasks.edits import Edits, as_text

    edits = Edits(doc)
    if records.has_evidence(doc, news):
        return edits.result()
    records.tick_work(edits, [])  # A Definition of Done beside the criteria holds steps for QA and DevOps.
    if places := status.places(doc, fields):
        status.write_status(edits, places, news.story_status)
    elif empty := status.status_sections(doc):
        edits.add_block(doc.last_line(empty[0]) + 1, [as_text(news.story_status)])
    else:
        records.add_section(edits, "Status", [as_text(news.story_status)], _after_header(doc))
    records.add_to_story(edits, news)
    return edits.result()


def _after_header(doc: Document) -> int:
    title = title_of(doc)
    return min((number for number in doc.headings if not title or number > title.start), default=doc.end)
