"""A project's own review checklist, as a markdown file."""

from aiox_delegate.tasks.markdown.blocks import box_of, unmarked
from aiox_delegate.tasks.markdown.document import Document


def items(text: str) -> list[str]:
    """The items with a checkbox or, if none has one, every list item. One that is nested is an item too."""
    doc = Document(text)
    shown = [number for number, kind in enumerate(doc.kinds) if kind == "text" and number not in doc.front_matter]
    starts = [number for number in shown if box_of(doc.lines[number])] or [n for n in shown if n in doc.items]
    return [item for start in starts if (item := _item(doc, start))]


def _item(doc: Document, start: int) -> str:
    """Its first line and those that it wraps onto."""
    rest = range(start + 1, doc.items.get(start, start + 1))
    end = next((n for n in rest if n in doc.items or doc.kinds[n] != "text" or box_of(doc.lines[n])), rest.stop)
    return " ".join(unmarked(doc.text(range(start, end))).split())
