"""What the markdown plans have in common: `tasks.md` is cut into parts, and each part is a task."""

from collections.abc import Sequence

from msgspec import Struct

from aiox_delegate.model.task import Accepted, State, Task, is_for_a_person
from aiox_delegate.tasks.markdown.contract import orders_in
from aiox_delegate.tasks.markdown.criteria import boxes_in, mark_of, numbered_texts, open_steps, text_of_step
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import title_of
from aiox_delegate.tasks.markdown.line_edits import Edits
from aiox_delegate.tasks.markdown.path_lists import mentioned_in
from aiox_delegate.tasks.markdown.vocabulary import key
from aiox_delegate.tasks.task_file import NewsById, PlanFolder, TaskFile


class Part(Struct, frozen=True):
    id: str
    title: str
    lines: range
    own_box: int | None = None  # The line of the checkbox that stands for the whole part.

    @property
    def step_lines(self) -> range:
        return self.lines if self.own_box is None else self.lines[1:]


class MarkdownPlan:
    def __init__(
        self, kind: str, doc: Document, parts: Sequence[Part], folder: PlanFolder, documents: tuple[str, ...]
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
        status, state, warnings = self._standing(part, boxes)
        orders = orders_in(doc, part.lines) + self.orders
        off_limits = set(mentioned_in(orders))
        named = mentioned_in(doc.lines[number] for number in part.lines)
        return Task(
            format=self.kind,
            id=part.id,
            title=part.title,
            status=status,
            state=state,
            body=doc.text(part.lines),
            criteria=numbered_texts(criteria or step_texts),
            forbidden_prose=tuple(dict.fromkeys(orders)),
            mentioned=tuple(path for path in named if path not in off_limits),
            steps=tuple(open_steps(doc, part.step_lines).values()),
            documents=self.documents,
            in_order=True,
            warnings=warnings,
        )

    def _standing(self, part: Part, boxes: list[int]) -> tuple[str | None, State, tuple[str, ...]]:
        """The status, the state and any warning. Kiro marks a step that may be left out with `[ ]*`."""
        lines = self.doc.lines
        marks = {mark_of(lines[number]) for number in boxes if part.own_box is None or "]*" not in lines[number]}
        if part.own_box is None:
            is_finished = marks == {"x"}
        else:
            is_finished = mark_of(lines[part.own_box]) == "x" and marks <= {"x", ""}
        if is_finished and "" in marks:
            return "done", "finished", (f"task {part.id} is ticked and counts as finished, though a step is not",)
        if is_finished:
            return "done", "finished", ()
        if is_for_a_person(part.title):
            return "for a person", "shelved", ()
        return None, "ready", ()


def with_distinct_ids(parts: list[Part]) -> list[Part]:
    """Authors repeat a number now and then. The second `3` becomes `3-2`."""
    seen: dict[str, int] = {}
    distinct = []
    for part in parts:
        seen[part.id] = seen.get(part.id, 0) + 1
        name = part.id if seen[part.id] == 1 else f"{part.id}-{seen[part.id]}"
        distinct.append(Part(name, part.title, part.lines, part.own_box))
    return distinct


def may_list_steps(file: TaskFile) -> bool:
    """Whether the file has the name of a plan's list of steps, or such a title and no criteria of its own."""
    if file.name.lower() == "tasks.md":
        return True
    title = title_of(file.doc)
    is_titled_so = title is not None and key(title.title).startswith(("tasks", "implementation plan"))
    return is_titled_so and not file.doc.find("criteria", "done")


def tick_parts(doc: Document, parts: Sequence[Part], news: NewsById) -> str:
    """Ticks the settled steps of each accepted part, and the part's own box if it has one."""
    edits = Edits(doc)
    for part in parts:
        told = news.get(part.id)
        if not isinstance(told, Accepted):
            continue
        settled = set(told.steps)
        edits.tick_started(number for number, step in open_steps(doc, part.step_lines).items() if step in settled)
        if part.own_box is not None:
            edits.tick_started([part.own_box])
    return edits.result()
