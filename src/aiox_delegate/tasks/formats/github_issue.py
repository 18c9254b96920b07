"""Issues as `gh issue view --json` and `gh issue list --json` write them. The tracker is never changed."""

import re
import shlex
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.task import Task
from aiox_delegate.tasks.formats.prompt import read_prompt
from aiox_delegate.tasks.markdown.vocabulary import state_of
from aiox_delegate.tasks.task_file import TaskFile

_FIELDS = frozenset(
    "assignees author body closed closedAt closedByPullRequestsReferences comments createdAt id isPinned labels "
    "milestone number projectCards projectItems reactionGroups state stateReason title updatedAt url".split()
)
_REPOSITORY = r"https://(?:github\.com/)?([\w./-]+)/issues/\d+"


class Issue(Struct, frozen=True):
    """People save only the fields that they want. `gh api` has other ones, and gives the page as `html_url`."""

    number: int | None = None
    title: str = ""
    body: str = ""
    state: str = "OPEN"
    url: str = ""
    html_url: str = ""
    comments: Any = None


def recognises(file: TaskFile) -> bool:
    first = file.data[0] if isinstance(file.data, list) and file.data else file.data
    names = set(first) if isinstance(first, dict) else set()
    has_only_its_fields = names <= _FIELDS and bool(names & {"body", "number"})
    return has_only_its_fields or {"number", "title", "body"} <= names


def read(file: TaskFile) -> list[Task]:
    listed = file.json_at(())
    needed = ("body", "number") if len(listed.objects) > 1 else ("body",)
    issues = []
    for index, written in enumerate(listed.objects):
        issues.append(listed.convert(index, Issue))
        for name in needed:
            if name not in written:
                hint = "save it again with --json number,title,body,state,url"
                raise listed.error(index, "", f"the field {name} is missing", hint)
    if len(issues) > 1:
        listed.require_distinct("number")
    return [_as_task(issue) for issue in issues]


def _as_task(issue: Issue) -> Task:
    task = read_prompt(issue.body)
    warnings = task.warnings
    if issue.comments:  # Anybody can comment, so a comment is no part of the contract.
        warnings += ("the issue's comments are not read: pass what matters with -p or --criterion",)
    return replace(
        task,
        format="github-issue",
        id=None if issue.number is None else str(issue.number),
        title=issue.title,
        status=issue.state,
        state=state_of(issue.state),
        close_command=_close_command(issue),
        warnings=warnings,
    )


def _close_command(issue: Issue) -> str:
    words = ["gh", "issue", "close", str(issue.number or "NUMBER")]
    if repository := re.fullmatch(_REPOSITORY, issue.html_url or issue.url):
        words += ["--repo", repository[1]]
    return shlex.join(words)
