"""Stories, tasks, plans and prompts. This is the table of formats, and each reader is imported only when met."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Format, Task
from aiox_delegate.system.read_input import MAX_DEPTH, decode, load_json, load_yaml
from aiox_delegate.tasks.formats import (
    aidf,
    aiox_task,
    foundry,
    kiro,
    openspec,
    pipeline_record,
    ralph,
    spec_kit,
    story,
    task_master,
)
from aiox_delegate.tasks.formats.plan_parts import PlanFolder
from aiox_delegate.tasks.json_file import JsonFile
from aiox_delegate.tasks.markdown import document
from aiox_delegate.tasks.markdown.document import Document, parsed
from aiox_delegate.tasks.markdown.fields import Field, header_fields, title_of, value_of
from aiox_delegate.tasks.markdown.vocabulary import key, words
from aiox_delegate.tasks.quality import anti_patterns, bound_inputs

_DATA_FILES = (".yaml", ".yml", ".toml", ".xml", ".csv", ".jsonl")

_FOUNDRY_FIELDS = {"task_id", "instructions", "intent"}

_ANCHOR = r"(?m)(?:^|[:,\[-] ?)&\w++\s++[\[{\w-]"
_TOO_DEEP = rf"(?:[\[{{][^\[\]{{}}]{{0,20}}+){{{MAX_DEPTH}}}"
_SPEC_KIT_STEP = r"\W*?\[.?\] \W{0,4}T-?\d{2,4}"
_KIRO_CITATION = r"(?i)\W*+_Requirements?: "

# Markdown may start with a bracket too, but not in these ways.
_JSON_OPENING = r'\s*+(?:\{\s*+["}]|\[\s*+(?:[{\]"]|\[\s*+[\[{\]]))'


def read(data: bytes, source: str, folder: Path | None = None) -> tuple[Task, ...]:
    """Every task in a file. Markdown in no known format is a prompt. A plan's other files are read from `folder`."""
    text = text_of(data, source)
    if is_json(text, source):
        return _read_json(text, source, PlanFolder(folder))
    found = _read_markdown(text, source, PlanFolder(folder))
    if not found:
        raise InputError(f"{source} lists no task", "write each as a checkbox, such as `- [ ] 1. Add the form`")
    if source.lower().endswith(_DATA_FILES) and not found[0].criteria:
        raise _unknown_format(source)
    return found


def _read_markdown(text: str, source: str, folder: PlanFolder) -> tuple[Task, ...]:
    kind, doc, fields = recognise_markdown(text, source, folder)
    match kind:
        case "aiox-story":
            return (story.read(doc, fields),)
        case "aidf-task":
            return (aidf.read(doc, fields),)
        case "aiox-task":
            return (aiox_task.read(doc, fields),)
        case "spec-kit":
            return (spec_kit.read_spec(doc, fields),) if _is_spec_kit_spec(doc) else spec_kit.read(doc, folder)
        case "kiro":
            return kiro.read(doc, folder)
        case "openspec":
            return openspec.read(doc, folder)
        case "task-master":
            return (task_master.read_text_file(doc.lines),)
    return (story.read_prompt(doc),)


def _read_json(text: str, source: str, folder: PlanFolder) -> tuple[Task, ...]:
    kind, file = recognise_json(text, source, folder)
    match kind:
        case "task-master":
            found = task_master.read(file, folder)
        case "ralph":
            found = ralph.read(file)
        case _:
            readers = [pipeline_record if pipeline_record.is_record(data) else foundry for data in file.objects]
            found = [reader.read(file, index) for index, reader in enumerate(readers)]
    file.require_distinct("task_id" if kind == "foundry" else "id")
    return tuple(found)


def read_prompt(text: str, source: str) -> Task:
    """The contract in a prompt's text. No content is an error."""
    return story.read_prompt(document.Document(text.removeprefix("\ufeff")))


def cited_story(text: str) -> str | None:
    """The story file that a prompt names, as written."""
    return story.cited_story(text)


def bind_inputs(task: Task, given: Mapping[str, str]) -> dict[str, str]:
    """The `--input` values, checked against the task's declarations and in their order."""
    if not (given or task.inputs):
        return {}
    return bound_inputs(task, given)


def advice(task: Task) -> tuple[str, ...]:
    """Warnings about a task that can be delegated but is likely to go wrong."""
    return tuple(anti_patterns(task))


# Which of the JSON formats a file is in.


def recognise_json(text: str, source: str, folder: PlanFolder) -> tuple[Format, JsonFile]:
    """A file of Foundry's format may hold pipeline records too."""
    data = load_json(text, source)
    is_wrapped = isinstance(data, dict) and "task_id" not in data and isinstance(data.get("tasks"), list)
    tasks = data["tasks"] if is_wrapped else data
    if _is_foundry(tasks):
        return "foundry", JsonFile(text, source, data, ("tasks",) if is_wrapped else ())
    if place := task_master.place_of_tasks(data, folder):
        return "task-master", JsonFile(text, source, data, place)
    if place := ralph.place_of_tasks(data):
        return "ralph", JsonFile(text, source, data, place)
    raise _unknown_format(source)


def _is_foundry(tasks: Any) -> bool:
    objects = tasks if isinstance(tasks, list) else [tasks]
    return not objects or any(isinstance(task, dict) and _FOUNDRY_FIELDS & task.keys() for task in objects)


# Which of the markdown formats a file is in.


def recognise_markdown(text: str, source: str, folder: PlanFolder) -> tuple[Format, Document, list[Field]]:
    doc = parsed(text)
    front_matter = "\n" * doc.front_matter.start + doc.text(doc.front_matter)
    has_anchor = "&" in front_matter and re.search(_ANCHOR, front_matter)
    nests_deeply = len(front_matter) > MAX_DEPTH * 2 and re.search(_TOO_DEEP, front_matter)
    if has_anchor or nests_deeply:
        load_yaml(front_matter, source, typed=False)  # Only anchors and brackets can take YAML past its limits.
    fields = header_fields(doc)
    kind = _recognise_plan(doc, PurePath(source).name.lower(), folder) or _recognise(doc, fields)
    if kind in ("prompt", "aiox-task") and _has_hidden_definition(doc):
        doc = Document(re.sub(r"(?m)^<!--(?=\s*?$)|^-->", "", text))
        return "aiox-task", doc, header_fields(doc)
    return kind, doc, fields


def _is_spec_kit_spec(doc: Document) -> bool:
    title = title_of(doc)
    has_title = title is not None and key(title.title).startswith("feature specification")
    return has_title and any("scenario" in key(section.title) for section in doc.find("criteria"))


def _recognise_plan(doc: Document, name: str, folder: PlanFolder) -> Format | None:
    """A plan's `tasks.md` is known by the files beside it, and else by the way in which its steps are written."""
    if _is_task_master_text(doc):
        return "task-master"
    if _is_spec_kit_spec(doc):
        return "spec-kit"
    if name in ("tasks.md", "proposal.md") and folder.files("proposal.md"):
        return "openspec" if name == "tasks.md" or folder.is_under("openspec") else None
    if name == "tasks.md":
        return _plan_by_steps(doc) or _plan_by_neighbours(folder)
    if _is_titled_as_plan(doc) and not doc.find("criteria", "done"):
        return _plan_by_steps(doc)
    return None


def _is_titled_as_plan(doc: Document) -> bool:
    title = title_of(doc)
    return title is not None and key(title.title).startswith(("tasks", "implementation plan"))


def _plan_by_steps(doc: Document) -> Format | None:
    if _has_line(doc, _SPEC_KIT_STEP):
        return "spec-kit"
    if _has_line(doc, _KIRO_CITATION):
        return "kiro"
    return None


def _plan_by_neighbours(folder: PlanFolder) -> Format | None:
    if folder.files("requirements.md", "bugfix.md"):
        return "kiro"
    if folder.files("spec.md"):
        return "spec-kit"
    return None


def _is_task_master_text(doc: Document) -> bool:
    return _has_line(doc, r"(?i)# Task ID: \w") and _has_line(doc, r"(?i)(?:# |\*\*)Title:")


def _has_line(doc: Document, opening: str) -> bool:
    return any(re.match(opening, line) for line, kind in zip(doc.lines, doc.kinds, strict=True) if kind != "code")


def _has_hidden_definition(doc: Document) -> bool:
    """Some of AIOX's own tasks keep their definition and criteria in the comment at their head."""
    return any(line[:18] == "## Task Definition" and doc.kinds[n] == "hidden" for n, line in enumerate(doc.lines))


def _recognise(doc: Document, fields: list[Field]) -> Format:
    """The formats share many signs, so the surest signs are tried first."""
    signs = _Signs(doc, fields)
    if "atomic layer" in signs.fields:
        return "aiox-task"
    if signs.is_titled_as_story():
        return "aiox-story"
    if signs.defines_a_task():
        return "aiox-task"
    if signs.has_parts_of_aidf_task():
        return "aidf-task"
    if signs.has_task_id_and_no_story():
        return "aiox-task"
    if signs.has_parts_of_story():
        return "aiox-story"
    if signs.describes_a_procedure():
        return "aiox-task"
    if signs.mentions_a_story():
        return "aiox-story"
    return "prompt"


class _Signs:
    """What a file's title, headings and fields suggest about its format."""

    def __init__(self, doc: Document, fields: list[Field]) -> None:
        title = title_of(doc)
        self.title_words = words(title.title[:200]) if title else []
        self.first_word = self.title_words[0] if self.title_words else ""
        self.headings = {section.role for number, section in doc.sections.items() if number in doc.headings}
        self.fields = {field.name for field in fields}
        self.task_field = value_of(fields, "task") or ""
        self.has_criteria = bool(doc.find("criteria", "done"))
        self.has_scope = bool(doc.find("allowed") or self.headings & {"scope", "files"})

    def is_titled_as_story(self) -> bool:
        has_substance = self.has_criteria or len(self.headings) > 1 or "status" in self.fields
        return self.first_word in ("story", "historia") and has_substance

    def defines_a_task(self) -> bool:
        """An AIOX task definition names itself like a function: `task: createStory()`."""
        return "definition" in self.headings or self.task_field.endswith(")")

    def has_parts_of_aidf_task(self) -> bool:
        is_titled_as_task = self.first_word == "task"
        lists_paths = bool(self.headings & {"allowed", "forbidden"})
        parts = (is_titled_as_task, "goal" in self.headings, lists_paths, "done" in self.headings)
        may_be_a_story = not is_titled_as_task and self.headings & {"story", "dev record", "criteria"}
        return sum(parts) >= 3 and not may_be_a_story

    def has_task_id_and_no_story(self) -> bool:
        return "task id" in self.fields and not self.headings & {"story", "tasks", "dev record"}

    def has_parts_of_story(self) -> bool:
        parts = self.headings & {"story", "dev record", "file list", "status"} or self.fields & {"status", "story id"}
        return self.has_criteria and bool(parts)

    def describes_a_procedure(self) -> bool:
        if self.has_scope or not self.headings & {"steps", "inputs"}:
            return False
        names_an_agent = self.fields & {"agent", "responsavel"}
        return bool("task" in self.title_words or self.headings & {"goal", "metadata"} or names_an_agent)

    def mentions_a_story(self) -> bool:
        return self.has_criteria and bool("story" in self.title_words or self.fields & {"id", "story", "epic"})


# A task file's text, and whether it is JSON.


def text_of(data: bytes, source: str) -> str:
    text = decode(data, source)
    if not text.strip():
        raise InputError(f"{source} is empty", "write a story or task in it; aiox-delegate new prints a skeleton")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line}: a NUL byte, where text was expected", "save the file as UTF-8")
    return text


class UnknownFormatError(InputError):
    """A file holds data, and none that a reader knows."""


def _unknown_format(source: str) -> UnknownFormatError:
    hint = "use a story, an AIDF or Foundry task, or a spec-kit, Kiro, OpenSpec, Task Master or Ralph plan"
    return UnknownFormatError(f"{source} is not in a format that aiox-delegate reads", hint)


def is_json(text: str, source: str) -> bool:
    return source.lower().endswith(".json") or bool(re.match(_JSON_OPENING, text))
