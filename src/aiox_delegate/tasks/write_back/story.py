"""What an accept writes into an AIOX or BMAD story."""

from aiox_delegate.model.task import Accepted
from aiox_delegate.tasks.markdown import status
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import Field, title_of
from aiox_delegate.tasks.write_back import work_record
from aiox_delegate.tasks.write_back.line_edits import Edits, as_text
from aiox_delegate.tasks.write_back.set_status import write_status


def write(doc: Document, fields: list[Field], news: Accepted) -> str:

    edits = Edits(doc)
    if work_record.has_evidence(doc, news):
        return edits.result()
    work_record.tick_work(edits, [])  # A Definition of Done beside the criteria holds steps for QA and DevOps.
    if places := status.places(doc, fields):
        write_status(edits, places, news.story_status)
    elif empty := status.status_sections(doc):
        edits.add_block(empty[0].start + 1 + (empty[0].start in doc.underlined), [as_text(news.story_status)])
    else:
        work_record.add_section(edits, "Status", [as_text(news.story_status)], _after_header(doc))
    work_record.add_to_story(edits, news)
    return edits.result()


def _after_header(doc: Document) -> int:
    title = title_of(doc)
    return min((number for number in doc.headings if not title or number > title.start), default=doc.end)
