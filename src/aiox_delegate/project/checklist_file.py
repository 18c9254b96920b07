"""A project's own review checklist, as a markdown file."""

from aiox_delegate.tasks.markdown.blocks import box_of, unmarked
from aiox_delegate.tasks.markdown.document import Document


def items(text: str) -> list[str]:
    """The items with a checkbox or, if none has one, every list item. One that is nested is an item too."""
    doc = Document(text)
    shown = [number for number, kind in enumerate(doc.kinds) if kind == "text" and number not in doc.front_matter]
    starts = [number for number in shown if box_of(doc.lines[number])]
    if not starts:
        starts = [number for number in shown if number in doc.items]
    texts = (_item(doc, start) for start in starts)
    return list(filter(None, texts))


def _item(doc: Document, start: int) -> str:
    """The item's first line and those that it wraps onto, as one line."""
    lines = [start]
    for number in range(start + 1, doc.items.get(start, start + 1)):
        if number in doc.items or doc.kinds[number] != "text" or box_of(doc.lines[number]):
            break
        lines.append(number)
    return " ".join(unmarked(doc.text(lines)).split())
