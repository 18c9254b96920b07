"""Records of the `.agent/tasks` pipeline, in either of its schemas. The pipeline's own commands write them."""

from typing import Any

from msgspec import Struct

from aiox_delegate.model.task import Task
from aiox_delegate.tasks.json_file import criteria_from, stripped
from aiox_delegate.tasks.markdown.contract import orders_in_text
from aiox_delegate.tasks.markdown.vocabulary import state_of
from aiox_delegate.tasks.task_file import TaskFile


class PipelineRecord(Struct, frozen=True):
    task_id: str
    title: str
    description: str
    status: str
    stage: str
    acceptance_criteria: list[str] = []
    dependencies: list[str] = []
    subtasks: list[str] = []
    source_refs: list[str] = []
    validation_commands: list[str] = []


def _is_record(data: Any) -> bool:
    if not isinstance(data, dict) or "instructions" in data:
        return False
    return "task_id" in data and ("stage" in data or "gates" in data)


def recognises(file: TaskFile) -> bool:
    records = file.data if isinstance(file.data, list) else [file.data]
    return bool(records) and all(map(_is_record, records))


def read(file: TaskFile) -> list[Task]:
    return [_as_task(record) for record in file.json_at(()).entries(PipelineRecord, "task_id")]


def _as_task(record: PipelineRecord) -> Task:
    lists = {"Subtasks": record.subtasks, "Sources": record.source_refs}
    parts = ["\n- ".join([f"{title}:", *items]) for title, items in lists.items() if items]
    return Task(
        format="pipeline-task",
        id=record.task_id,
        title=record.title,
        status=record.status,
        state="finished" if record.stage == "done" else state_of(record.status),
        body="\n\n".join(stripped([record.title, record.description, *parts])),
        criteria=criteria_from(record.acceptance_criteria),
        forbidden_prose=stripped(orders_in_text("\n".join([record.description, *record.subtasks]))),
        checks=stripped(record.validation_commands),
        depends_on=stripped(record.dependencies),
    )
