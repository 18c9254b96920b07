"""What an accept writes into an AIOX or BMAD story."""

from aiox_delegate.model.task import Accepted
from aiox_delegate.tasks.markdown import status
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import Field, title_of
from aiox_delegate.tasks.markdown.vocabulary import key
from aiox_delegate.tasks.write_back import ticks, work_record
from aiox_delegate.tasks.write_back.change_log import extend_change_log, new_change_log
from aiox_delegate.tasks.write_back.file_list import extend_file_list, find_file_list
from aiox_delegate.tasks.write_back.line_edits import Edits, as_code, as_text
from aiox_delegate.tasks.write_back.set_status import write_status


def write(doc: Document, fields: list[Field], news: Accepted) -> str:
    """A Definition of Done beside the criteria stays unticked, since it holds steps for QA and DevOps."""
    edits = Edits(doc)
    if not work_record.has_evidence(doc, news):
        ticks.tick_criteria(edits, news)
        ticks.tick_steps(edits, news)
        _set_status(edits, fields, news.story_status)
        _add_records(edits, news)
    return edits.result()


def _set_status(edits: Edits, fields: list[Field], wording: str) -> None:
    doc = edits.doc
    places = status.places(doc, fields)
    empty_sections = status.status_sections(doc)
    if places:
        write_status(edits, places, wording)
    elif empty_sections:
        heading = empty_sections[0].start
        edits.add_block(heading + 2 if heading in doc.underlined else heading + 1, [as_text(wording)])
    else:
        work_record.add_section(edits, "Status", [as_text(wording)], _after_header(doc))


def _add_records(edits: Edits, news: Accepted) -> None:
    doc = edits.doc
    files = find_file_list(doc)
    evidence = work_record.find_record(doc, "evidence")
    log = work_record.find_record(doc, "change log")
    # Existing sections are extended first, so that a new section at the same place stands after their new lines.
    if files:
        extend_file_list(edits, files, news.files)
    if evidence:
        work_record.append(edits, evidence, work_record.evidence_lines(news))
    if log:
        extend_change_log(edits, log, news)
    if not files and news.files and news.adds_records:
        _add_to_dev_record(edits, "File List", [f"- {as_code(file.path)} ({file.status})" for file in news.files])
    if not evidence:
        _add_to_dev_record(edits, work_record.EVIDENCE, work_record.evidence_lines(news))
    if not log and news.adds_records:
        work_record.add_section(edits, "Change Log", new_change_log(news), _before_closing_sections(doc))


def _add_to_dev_record(edits: Edits, title: str, lines: list[str]) -> None:
    """In a story with no Dev Agent Record, the section stands on its own."""
    doc = edits.doc
    record = next((section for section in doc.headed("dev record") if "record" in key(section.title)), None)
    if record and record.level < 6:
        edits.add_block(doc.last_line(record) + 1, [f"{'#' * (record.level + 1)} {title}", "", *lines])
    else:
        work_record.add_section(edits, title, lines, _before_closing_sections(doc))


def _before_closing_sections(doc: Document) -> int:
    for section in doc.headed("change log", "qa"):
        if not section.parent or section.parent.level == 1:
            return section.start
    return doc.end


def _after_header(doc: Document) -> int:
    title = title_of(doc)
    return min((number for number in doc.headings if not title or number > title.start), default=doc.end)
