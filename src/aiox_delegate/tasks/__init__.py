"""Stories, tasks and prompts: one file a format, recognised by content and imported only when met."""

from collections.abc import Mapping

from aiox_delegate.model.task import Task
from aiox_delegate.tasks.file_text import is_json, text_of


def read(data: bytes, source: str) -> tuple[Task, ...]:
    """Every task in a file. Markdown in no known format is a prompt."""
    text = text_of(data, source)
    if is_json(text, source):
        return _read_json(text, source)
    from aiox_delegate.tasks.recognise_markdown import parse

    kind, doc, fields = parse(text, source)
    if kind == "aiox-story":
        from aiox_delegate.tasks.readers import story

        return (story.read(doc, fields),)
    if kind == "aidf-task":
        from aiox_delegate.tasks.readers import aidf

        return (aidf.read(doc, fields),)
    if kind == "aiox-task":
        from aiox_delegate.tasks.readers import aiox_task

        return (aiox_task.read(doc, fields),)
    from aiox_delegate.tasks.readers import prompt

    return (prompt.read(doc),)


def read_prompt(text: str, source: str) -> Task:
    """The contract in a prompt's text. No content is an error."""
    from aiox_delegate.tasks.markdown import document
    from aiox_delegate.tasks.readers import prompt

    return prompt.read(document.Document(text.removeprefix("\ufeff")))


def bind_inputs(task: Task, given: Mapping[str, str]) -> dict[str, str]:
    """The `--input` values, checked against the task's declarations and in their order."""
    if not (given or task.inputs):
        return {}
    from aiox_delegate.tasks.check_inputs import bind

    return bind(task, given)


def advice(task: Task) -> tuple[str, ...]:
    """Warnings about a task that can be delegated but is likely to go wrong."""
    from aiox_delegate.tasks.anti_patterns import warnings

    return tuple(warnings(task))


def _read_json(text: str, source: str) -> tuple[Task, ...]:
    from aiox_delegate.tasks.json_file import JsonFile
    from aiox_delegate.tasks.readers import foundry, pipeline_record

    file = JsonFile(text, source)
    tasks: dict[str | None, Task] = {}
    for index, data in enumerate(file.objects):
        task = (pipeline_record if pipeline_record.is_record(data) else foundry).read(file, index)
        if tasks.setdefault(task.id, task) is not task:
            raise file.error(index, "task_id", "this id is repeated", "give each task a task_id of its own")
    return tuple(tasks.values())
