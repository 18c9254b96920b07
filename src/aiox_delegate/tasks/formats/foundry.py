"""Foundry task lists."""

from functools import cache
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from aiox_delegate.model.errors import nearest
from aiox_delegate.model.task import Accepted, Blocked, Rejected, Resumed, Retry, Task
from aiox_delegate.tasks.json_file import JsonFile, criteria_from, stripped
from aiox_delegate.tasks.markdown.contract import orders_in_text
from aiox_delegate.tasks.markdown.path_lists import MOST_MENTIONS, mentions
from aiox_delegate.tasks.markdown.vocabulary import state_of
from aiox_delegate.tasks.task_file import NewsById, TaskFile

_OWN_FIELDS = {"task_id", "instructions", "intent"}
_STATUSES = {Accepted: "completed", Blocked: "blocked", Resumed: "in_progress"}


class RetryPolicy(Struct, frozen=True):
    max_retries: Annotated[int, Meta(ge=0)] | None = None
    backoff_strategy: Literal["linear", "exponential"] | None = None


class FoundryEntry(Struct, frozen=True):
    task_id: Annotated[str, Meta(min_length=1)]
    instructions: str
    intent: str = ""
    acceptance_criteria: list[str] = []
    project_id: str | None = None
    tool: str = ""
    retry_policy: RetryPolicy = RetryPolicy()
    status: str | None = None
    working_directory: str | None = None
    agent_mode: str = ""
    affects_files: list[str] = []
    depends_on: list[str] = []
    test_command: str = ""
    tests_required: bool | None = None
    required_artifacts: list[str] = []


def recognises(file: TaskFile) -> bool:
    tasks = file.data["tasks"] if _is_wrapped(file.data) else file.data
    objects = tasks if isinstance(tasks, list) else [tasks]
    return not objects or any(isinstance(task, dict) and _OWN_FIELDS & task.keys() for task in objects)


def _is_wrapped(data: Any) -> bool:
    return isinstance(data, dict) and "task_id" not in data and isinstance(data.get("tasks"), list)


def _listed(file: TaskFile) -> JsonFile:
    return file.json_at(("tasks",) if _is_wrapped(file.data) else ())


def read(file: TaskFile) -> list[Task]:
    listed = _listed(file)
    entries = listed.entries(FoundryEntry, "task_id")
    return [_as_task(entry, list(written)) for entry, written in zip(entries, listed.objects, strict=True)]


def write(file: TaskFile, news: NewsById) -> str:
    listed = _listed(file)
    for index, task in enumerate(listed.objects):
        told = news.get(listed.convert(index, FoundryEntry).task_id)
        if isinstance(told, Rejected):
            _take_back_start(task, told.status)
        elif told:
            task["status"] = _STATUSES[type(told)]
    return listed.rewritten()


def _take_back_start(task: dict[str, Any], earlier_status: str | None) -> None:
    if task.get("status") != _STATUSES[Resumed]:
        return
    if earlier_status is None:
        del task["status"]
    else:
        task["status"] = earlier_status


def _as_task(entry: FoundryEntry, field_names: list[str]) -> Task:
    policy, model = entry.retry_policy, entry.agent_mode.strip()
    # A policy that only names a backoff gets the one retry that a batch gives any task.
    retries = 1 if policy.max_retries is None else policy.max_retries
    artifacts = "".join(f"\n- {path}" for path in entry.required_artifacts)
    parts = [entry.intent, entry.instructions, artifacts and f"These files must exist afterwards:{artifacts}"]
    return Task(
        format="foundry",
        id=entry.task_id,
        title=entry.intent,
        status=entry.status,
        state=state_of(entry.status),
        body="\n\n".join(stripped(parts)),
        criteria=criteria_from(entry.acceptance_criteria),
        allowed=stripped(entry.affects_files),
        mentioned=() if entry.affects_files else _mentioned(entry),
        forbidden_prose=stripped(orders_in_text(entry.instructions)),
        outputs=stripped(entry.required_artifacts),
        checks=stripped([entry.test_command]),
        tests_required=entry.tests_required,
        depends_on=stripped(entry.depends_on),
        provider=_provider(entry.tool),
        model=None if model.lower() in ("", "auto") else model,
        retry=None if policy == RetryPolicy() else Retry(retries + 1, policy.backoff_strategy),
        project_id=entry.project_id or None,
        working_directory=entry.working_directory or None,
        warnings=tuple(filter(None, map(_mistyped, field_names[:50]))),
    )


def _provider(tool: str) -> str | None:
    name = tool.strip().lower()
    return name.removesuffix("-cli") if name in ("cursor-cli", "gemini-cli") else tool.strip() or None


def _mentioned(entry: FoundryEntry) -> tuple[str, ...]:
    named = mentions("\n".join([entry.instructions, *entry.acceptance_criteria]))
    return stripped(entry.required_artifacts + named)[:MOST_MENTIONS]


@cache
def _mistyped(name: str) -> str | None:
    """Unknown fields are kept and ignored, which would hide a mistyped one."""
    if name in (*FoundryEntry.__struct_fields__, "task_type", "meta"):
        return None
    meant = nearest(name.lower(), FoundryEntry.__struct_fields__)
    if not meant:
        return None
    return f"the field {name} is ignored; did you mean {meant}?"
