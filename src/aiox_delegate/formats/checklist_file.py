"""A project's own review checklist, as a markdown file."""

import re

from markdown_it import MarkdownIt

_BOX = re.compile(r"\[[ xX]?\]\s+")


def items(text: str) -> list[str]:
    """The lines with a checkbox or, if none has one, every list item."""
    tokens = MarkdownIt("commonmark").disable("inline").parse(text)
    opened = (index for index, token in enumerate(tokens[:-2]) if token.type == "list_item_open")
    listed = [" ".join(tokens[index + 2].content.split()) for index in opened if tokens[index + 2].type == "inline"]
    boxed = [line[box.end() :] for line in listed if (box := _BOX.match(line))]
    return boxed or listed
