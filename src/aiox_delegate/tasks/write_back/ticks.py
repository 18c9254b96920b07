"""Ticking the boxes of a story or task. A box is ticked only for what the review settled."""

from itertools import chain

from aiox_delegate.model.task import Accepted
from aiox_delegate.tasks.markdown.criteria import find_criteria, numbered, statement_lines
from aiox_delegate.tasks.markdown.steps import story_steps
from aiox_delegate.tasks.write_back.line_edits import Edits


def tick_criteria(edits: Edits, news: Accepted) -> None:
    doc = edits.doc
    by_section = find_criteria(doc)
    found = list(chain.from_iterable(by_section.values()))
    unmet = [entry for entry, criterion in zip(found, numbered(found), strict=True) if criterion.id in news.unmet]
    if not all(entry.source for entry in unmet):
        return  # The boxes of a criterion that was not met cannot be told from the others.
    left = set(chain.from_iterable(entry.source for entry in unmet))
    for section in by_section:
        _tick(edits, [number for number in statement_lines(doc, section) if number not in left])


def tick_definition_of_done(edits: Edits, news: Accepted) -> None:
    """Ticks a Definition of Done that stands beside the criteria, as a checklist item of its own."""
    if "definition-of-done" in news.unmet:
        return
    criteria = find_criteria(edits.doc)
    for section in edits.doc.find("done"):
        if section not in criteria:
            _tick(edits, statement_lines(edits.doc, section))


def tick_steps(edits: Edits, news: Accepted) -> None:
    settled = set(news.steps)
    edits.tick(number for number, step in story_steps(edits.doc).items() if step in settled)


def _tick(edits: Edits, numbers: list[int]) -> None:
    edits.tick(number for number in numbers if edits.doc.kinds[number] in ("text", "heading"))
