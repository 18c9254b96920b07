"""What the markdown plans have in common: `tasks.md` is cut into parts, and each part is a task."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.task import PlanFormat, Task
from aiox_delegate.model.text import uncoloured
from aiox_delegate.system.read_input import read_text
from aiox_delegate.tasks.markdown.contract import orders_in
from aiox_delegate.tasks.markdown.criteria import boxes_in, mark_of, numbered_texts, open_steps, text_of_step
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.path_lists import mentioned_in

# The files that stand for a whole folder, in the order in which they are looked for.
_TASK_FILES = ("tasks.md", "tasks.json", "tasks/tasks.json", "prd.json")


class Part(Struct, frozen=True):
    id: str
    title: str
    lines: range
    own_box: int | None = None  # The line of the checkbox that stands for the whole part.

    @property
    def step_lines(self) -> range:
        return self.lines if self.own_box is None else self.lines[1:]


class PlanFolder:
    """With no path, as for a file that was read from git, the folder holds nothing."""

    def __init__(self, path: Path | None) -> None:
        self.path = path

    @property
    def name(self) -> str:
        return self.path.name if self.path else ""

    def is_under(self, name: str) -> bool:
        return self.path is not None and name in self.path.parts[-4:-1]

    def files(self, *patterns: str) -> tuple[str, ...]:
        if self.path is None:
            return ()
        found = []
        for pattern in patterns:
            found += sorted(self.path.glob(pattern))
        return tuple(file.relative_to(self.path).as_posix() for file in found if file.is_file())

    def text(self, name: str) -> str:
        if self.path is None or not (self.path / name).is_file():
            return ""
        return uncoloured(read_text(self.path / name))


class MarkdownPlan:
    def __init__(
        self, kind: PlanFormat, doc: Document, parts: Sequence[Part], folder: PlanFolder, documents: tuple[str, ...]
    ) -> None:
        self.kind = kind
        self.doc = doc
        self.documents = documents
        self.parsed = {name: Document(folder.text(name)) for name in documents if name.endswith(".md")}
        # What the plan forbids outside its parts holds for each of them.
        in_parts = {number for part in parts for number in part.lines}
        self.orders = orders_in(doc, (number for number in range(len(doc.lines)) if number not in in_parts))
        for document in self.parsed.values():
            self.orders += orders_in(document, range(len(document.lines)))

    def task(self, part: Part, criteria: Sequence[str]) -> Task:
        """A part with no criteria of its own is held to its steps."""
        doc = self.doc
        boxes = boxes_in(doc, part.step_lines)
        step_texts = [text_of_step(doc.lines[number]) for number in boxes]
        deciding = boxes if part.own_box is None else [part.own_box]
        is_finished = bool(deciding) and all(mark_of(doc.lines[number]) == "x" for number in deciding)
        orders = orders_in(doc, part.lines) + self.orders
        off_limits = set(mentioned_in(orders))
        named = mentioned_in(doc.lines[number] for number in part.lines)
        return Task(
            format=self.kind,
            id=part.id,
            title=part.title,
            status="done" if is_finished else None,
            state="finished" if is_finished else "ready",
            body=doc.text(part.lines),
            criteria=numbered_texts(criteria or step_texts),
            forbidden_prose=tuple(dict.fromkeys(orders)),
            mentioned=tuple(path for path in named if path not in off_limits),
            steps=tuple(open_steps(doc, part.step_lines).values()),
            documents=self.documents,
            in_order=True,
        )


def with_distinct_ids(parts: list[Part]) -> list[Part]:
    """Authors repeat a number now and then. The second `3` becomes `3-2`."""
    seen: dict[str, int] = {}
    distinct = []
    for part in parts:
        seen[part.id] = seen.get(part.id, 0) + 1
        name = part.id if seen[part.id] == 1 else f"{part.id}-{seen[part.id]}"
        distinct.append(Part(name, part.title, part.lines, part.own_box))
    return distinct


# The folder of a plan, whose tasks take their criteria and context from the files beside them.


def task_file_of(folder: Path) -> Path | None:
    """The file that holds the tasks, if this is the folder of one plan."""
    for name in _TASK_FILES:
        if (folder / name).is_file():
            return folder / name
    proposal = folder / "proposal.md"
    return proposal if proposal.is_file() and "openspec" in folder.resolve().parts else None
