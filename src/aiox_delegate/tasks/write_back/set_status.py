"""Setting a status in every place where a markdown file states it."""

import json
import re

from aiox_delegate.model.text import one_line
from aiox_delegate.tasks.markdown.blocks import unmarked
from aiox_delegate.tasks.markdown.status import WORDING, Place
from aiox_delegate.tasks.markdown.vocabulary import stage_of
from aiox_delegate.tasks.write_back.line_edits import Edits


def write_status(edits: Edits, found: list[Place], status: str) -> None:
    status = one_line(status)
    for place in found:
        line = edits.lines[place.line]
        if place.ladder:
            _climb(edits, place, status)
        elif place.is_yaml and not WORDING.fullmatch(status):
            edits.lines[place.line] = f"{line.partition(':')[0]}: {json.dumps(status, ensure_ascii=False)}"
        else:
            wording = status.replace("|", "\\|") if edits.doc.is_row(place.line) else status
            edits.lines[place.line] = line[: place.start] + wording + line[place.end :]


def _climb(edits: Edits, place: Place, status: str) -> None:
    """Ticks the step that means `status`, or adds one after the current step."""
    stage = stage_of(status)
    step = next((n for n in place.ladder if stage and stage_of(unmarked(edits.lines[n])) == stage), None)
    if step is None:
        marker = edits.lines[place.line].partition("[")[0]
        edits.add_after(edits.doc.items.get(place.line, place.line + 1) - 1, [f"{marker}[x] {status}"])
        return
    edits.tick([step])
    for later in place.ladder[place.ladder.index(step) + 1 :]:
        edits.lines[later] = re.sub(r"\[[xX]\]", "[ ]", edits.lines[later], count=1)
