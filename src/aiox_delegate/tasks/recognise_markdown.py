"""Which of the markdown formats a file is in."""

import re
from pathlib import PurePath

from aiox_delegate.model.task import Format
from aiox_delegate.tasks.markdown.document import Document, parsed
from aiox_delegate.tasks.markdown.fields import Field, header_fields, title_of, value_of
from aiox_delegate.tasks.markdown.vocabulary import key, words
from aiox_delegate.tasks.plan_folder import PlanFolder
from aiox_delegate.text.read_input import MAX_DEPTH, load_yaml

_ANCHOR = r"(?m)(?:^|[:,\[-] ?)&\w++\s++[\[{\w-]"
_TOO_DEEP = rf"(?:[\[{{][^\[\]{{}}]{{0,20}}+){{{MAX_DEPTH}}}"
_SPEC_KIT_STEP = r"\W*?\[.?\] \W{0,4}T-?\d{2,4}"
_KIRO_CITATION = r"(?i)\W*+_Requirements?: "


def parse(text: str, source: str, folder: PlanFolder) -> tuple[Format, Document, list[Field]]:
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


def is_spec_kit_spec(doc: Document) -> bool:
    title = title_of(doc)
    has_title = title is not None and key(title.title).startswith("feature specification")
    return has_title and any("scenario" in key(section.title) for section in doc.find("criteria"))


def _recognise_plan(doc: Document, name: str, folder: PlanFolder) -> Format | None:
    """A plan's `tasks.md` is known by the files beside it, and else by the way in which its steps are written."""
    if _is_task_master_text(doc):
        return "task-master"
    if is_spec_kit_spec(doc):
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
