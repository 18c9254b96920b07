"""Stories, tasks, plans and prompts. This is the table of formats, and each reader is imported only when met."""

from collections.abc import Mapping
from pathlib import Path

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Task
from aiox_delegate.tasks.file_text import is_json, text_of, unknown_format
from aiox_delegate.tasks.plan_folder import PlanFolder

_DATA_FILES = (".yaml", ".yml", ".toml", ".xml", ".csv", ".jsonl")


def read(data: bytes, source: str, folder: Path | None = None) -> tuple[Task, ...]:
    """Every task in a file. Markdown in no known format is a prompt. A plan's other files are read from `folder`."""
    text = text_of(data, source)
    if is_json(text, source):
        return _read_json(text, source, PlanFolder(folder))
    found = _read_markdown(text, source, PlanFolder(folder))
    if not found:
        raise InputError(f"{source} lists no task", "write each as a checkbox, such as `- [ ] 1. Add the form`")
    if source.lower().endswith(_DATA_FILES) and not found[0].criteria:
        raise unknown_format(source)
    return found


def _read_markdown(text: str, source: str, folder: PlanFolder) -> tuple[Task, ...]:
    from aiox_delegate.tasks.recognise_markdown import is_spec_kit_spec, parse

    kind, doc, fields = parse(text, source, folder)
    match kind:
        case "aiox-story":
            from aiox_delegate.tasks.readers import story

            return (story.read(doc, fields),)
        case "aidf-task":
            from aiox_delegate.tasks.readers import aidf

            return (aidf.read(doc, fields),)
        case "aiox-task":
            from aiox_delegate.tasks.readers import aiox_task

            return (aiox_task.read(doc, fields),)
        case "spec-kit":
            from aiox_delegate.tasks.readers import spec_kit

            return (spec_kit.read_spec(doc, fields),) if is_spec_kit_spec(doc) else spec_kit.read(doc, folder)
        case "kiro":
            from aiox_delegate.tasks.readers import kiro

            return kiro.read(doc, folder)
        case "openspec":
            from aiox_delegate.tasks.readers import openspec

            return openspec.read(doc, folder)
        case "task-master":
            from aiox_delegate.tasks.readers import task_master_text

            return (task_master_text.read(doc.lines),)
    from aiox_delegate.tasks.readers import prompt

    return (prompt.read(doc),)


def _read_json(text: str, source: str, folder: PlanFolder) -> tuple[Task, ...]:
    from aiox_delegate.tasks.recognise_json import parse

    kind, file = parse(text, source, folder)
    match kind:
        case "task-master":
            from aiox_delegate.tasks.readers import task_master

            found = task_master.read(file, folder)
        case "ralph":
            from aiox_delegate.tasks.readers import ralph

            found = ralph.read(file)
        case _:
            from aiox_delegate.tasks.readers import foundry, pipeline_record

            readers = [pipeline_record if pipeline_record.is_record(data) else foundry for data in file.objects]
            found = [reader.read(file, index) for index, reader in enumerate(readers)]
    file.require_distinct("task_id" if kind == "foundry" else "id")
    return tuple(found)


def read_prompt(text: str, source: str) -> Task:
    """The contract in a prompt's text. No content is an error."""
    from aiox_delegate.tasks.markdown import document
    from aiox_delegate.tasks.readers import prompt

    return prompt.read(document.Document(text.removeprefix("\ufeff")))


def cited_story(text: str) -> str | None:
    """The story file that a prompt names, as written."""
    from aiox_delegate.tasks.readers import prompt

    return prompt.cited_story(text)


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
