"""Which of the markdown formats a file is in."""

import re
from pathlib import PurePath

from aiox_delegate.model.task import Format
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import Field, header_fields, title_of, value_of
from aiox_delegate.tasks.markdown.vocabulary import key, words
from aiox_delegate.tasks.plan_folder import PlanFolder
from aiox_delegate.text.read_input import MAX_DEPTH, load_yaml

_ANCHOR = r"(?m)(?:^|[:,\[-] ?)&\w++\s++[\[{\w-]"
_TOO_DEEP = rf"(?:[\[{{][^\[\]{{}}]{{0,20}}+){{{MAX_DEPTH}}}"
_SPEC_KIT_STEP = r"\W*?\[.?\] \W{0,4}T-?\d{2,4}"
_KIRO_CITATION = r"(?i)\W*+_Requirements?: "


def parse(text: str, source: str, folder: PlanFolder) -> tuple[Format, Document, list[Field]]:
    doc = Document(text)
    front_matter = "\n" * doc.front_matter.start + doc.text(doc.front_matter)
    if ("&" in front_matter and re.search(_ANCHOR, front_matter)) or (
        len(front_matter) > MAX_DEPTH * 2 and re.search(_TOO_DEEP, front_matter)
    ):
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
    title = title_of(doc)
    is_titled_as_plan = title is not None and key(title.title).startswith(("tasks", "implementation plan"))
    if name != "tasks.md" and (not is_titled_as_plan or doc.find("criteria", "done")):
        return None
    if _has_line(doc, _SPEC_KIT_STEP):
        return "spec-kit"
    if _has_line(doc, _KIRO_CITATION):
        return "kiro"
    if name == "tasks.md" and folder.files("requirements.md", "bugfix.md"):
        return "kiro"
    return "spec-kit" if name == "tasks.md" and folder.files("spec.md") else None


def _is_task_master_text(doc: Document) -> bool:
    return _has_line(doc, r"(?i)# Task ID: \w") and _has_line(doc, r"(?i)(?:# |\*\*)Title:")


def _has_line(doc: Document, opening: str) -> bool:
    return any(re.match(opening, line) for line, kind in zip(doc.lines, doc.kinds, strict=True) if kind != "code")


def _has_hidden_definition(doc: Document) -> bool:
    """Some of AIOX's own tasks keep their definition and criteria in the comment at their head."""
    return any(line[:18] == "## Task Definition" and doc.kinds[n] == "hidden" for n, line in enumerate(doc.lines))


def _recognise(doc: Document, fields: list[Field]) -> Format:
    title = title_of(doc)
    said = words(title.title[:200]) if title else []
    opening = said[0] if said else ""
    headed = {section.role for number, section in doc.sections.items() if number in doc.headings}
    names = {field.name for field in fields}
    has_criteria = bool(doc.find("criteria", "done"))

    if "atomic layer" in names:
        return "aiox-task"
    if opening in ("story", "historia") and (has_criteria or len(headed) > 1 or "status" in names):
        return "aiox-story"
    if "definition" in headed or (value_of(fields, "task") or "").endswith(")"):
        return "aiox-task"
    signs_of_aidf = (opening == "task", "goal" in headed, bool(headed & {"allowed", "forbidden"}), "done" in headed)
    if sum(signs_of_aidf) >= 3 and (opening == "task" or not headed & {"story", "dev record", "criteria"}):
        return "aidf-task"
    if "task id" in names and not headed & {"story", "tasks", "dev record"}:
        return "aiox-task"
    if has_criteria and (headed & {"story", "dev record", "file list", "status"} or names & {"status", "story id"}):
        return "aiox-story"
    is_procedure = headed & {"steps", "inputs"} and not doc.find("allowed") and not headed & {"scope", "files"}
    if is_procedure and ("task" in said or headed & {"goal", "metadata"} or names & {"agent", "responsavel"}):
        return "aiox-task"
    return "aiox-story" if has_criteria and ("story" in said or names & {"id", "story", "epic"}) else "prompt"
