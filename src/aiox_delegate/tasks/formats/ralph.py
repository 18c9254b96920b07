"""Ralph's `prd.json`. Each user story is a task, and they run in the order of their priority."""

import re
from typing import Any

from msgspec import Struct

from aiox_delegate.model.task import Accepted, Task
from aiox_delegate.tasks.json_file import criteria_from, stripped
from aiox_delegate.tasks.markdown.contract import orders_in_text
from aiox_delegate.tasks.markdown.path_lists import mentioned_in
from aiox_delegate.tasks.markdown.vocabulary import state_of
from aiox_delegate.tasks.task_file import NewsById, TaskFile


class UserStory(Struct, frozen=True):
    """Ralph's many ports spell some fields in two ways."""

    id: int | str
    title: str = ""
    description: str = ""
    acceptanceCriteria: list[str] = []
    acceptance_criteria: list[str] = []
    priority: int | float | str | None = None
    passes: bool | None = None
    status: str | None = None
    notes: str | list[str] = ""
    dependsOn: list[int | str] = []
    depends_on: list[int | str] = []
    dependencies: list[int | str] = []

    @property
    def needs(self) -> tuple[str, ...]:
        return stripped([str(name) for name in (*self.dependsOn, *self.depends_on, *self.dependencies)])


def recognises(file: TaskFile) -> bool:
    return _place_of_tasks(file.data) is not None


def _place_of_tasks(data: Any) -> tuple[str, ...] | None:
    for name in ("userStories", "user_stories", "stories"):
        if isinstance(data, dict) and isinstance(data.get(name), list):
            return (name,)
    return None


def read(file: TaskFile) -> list[Task]:
    stories = file.json_at(_place_of_tasks(file.data)).entries(UserStory, "id")
    in_order = not any(story.needs for story in stories)
    project = file.data.get("description")
    context = f"This story is a part of: {project}" if isinstance(project, str) and project else ""
    return [_as_task(story, context, in_order) for story in sorted(stories, key=_rank)]


def _rank(story: UserStory) -> float:
    """A priority may be written as `2`, `"2"` or `"P2"`. Stories with none keep their order, at the end."""
    number = re.search(r"-?\d+(?:\.\d+)?", str(story.priority))
    return float(number[0]) if number else float("inf")


def _as_task(story: UserStory, context: str, in_order: bool) -> Task:
    notes = [story.notes] if isinstance(story.notes, str) else story.notes
    body = "\n\n".join(stripped([story.description, *notes, context]))
    criteria = story.acceptanceCriteria or story.acceptance_criteria
    said = "\n".join([body, *criteria])
    status = "done" if story.passes else story.status
    return Task(
        format="ralph",
        id=str(story.id),
        title=story.title,
        status=status,
        state=state_of(status),
        body=body,
        criteria=criteria_from(criteria),
        forbidden_prose=stripped(orders_in_text(said)),
        mentioned=tuple(mentioned_in(said.splitlines())),
        depends_on=story.needs,
        in_order=in_order,
    )


def write(file: TaskFile, news: NewsById) -> str:
    listed = file.json_at(_place_of_tasks(file.data))
    for user_story in listed.objects:
        if not isinstance(news.get(str(user_story.get("id"))), Accepted):
            continue
        if "passes" in user_story or "status" not in user_story:
            user_story["passes"] = True
        else:
            user_story["status"] = "done"
    return listed.rewritten()
