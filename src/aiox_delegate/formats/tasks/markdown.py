"""Which of the markdown formats a file is in."""

import re

from aiox_delegate.formats.tasks.document import Document
from aiox_delegate.formats.tasks.fields import Field, header_fields, title_of, value_of
from aiox_delegate.formats.tasks.vocabulary import words
from aiox_delegate.formats.text import MAX_DEPTH, load_yaml
from aiox_delegate.model.task import Format


def parse(text: str, source: str) -> tuple[Format, Document, list[Field]]:
    doc = Document(text)
    front_matter = "\n" * doc.front_matter.start + doc.text(doc.front_matter)
    if re.search(r"(?m)(?:^|[:,\[-] *)&\w+\s+[\[{\w-]", front_matter) or re.search(_TOO_DEEP, front_matter):
        load_yaml(front_matter, source, typed=False)  # Only anchors and brackets can take YAML past its limits.
    fields = header_fields(doc)
    return _recognise(doc, fields), doc, fields


_TOO_DEEP = rf"(?:[\[{{][^\[\]{{}}]{{0,20}}+){{{MAX_DEPTH}}}"


def _recognise(doc: Document, fields: list[Field]) -> Format:
    title = title_of(doc)
    said = words(title.title[:200]) if title else []
    headed = {section.role for number, section in doc.sections.items() if number in doc.headings}
    names = {field.name for field in fields}
    has_contract = bool(doc.find("criteria", "done"))
    is_procedure = "definition" in headed or "atomic layer" in names or (value_of(fields, "task") or "")[-1:] == ")"

    if (
        said[:1] in (["story"], ["historia"])
        and not is_procedure
        and (has_contract or len(headed) > 1 or "status" in names)
    ):
        return "aiox-story"
    if "goal" in headed and not is_procedure and "story" not in headed:
        if (said[:1] == ["task"] and headed & {"allowed", "forbidden", "done"}) or {"allowed", "done"} <= headed:
            return "aidf-task"
    if said[:1] == ["task"] and {"allowed", "done"} <= headed:
        return "aidf-task"
    if is_procedure or ("task id" in names and not headed & {"story", "tasks", "dev record"}):
        return "aiox-task"
    if has_contract and (headed & {"story", "dev record", "file list", "status"} or names & {"status", "story id"}):
        return "aiox-story"
    if headed & {"steps", "inputs"} and not headed & {"allowed", "tasks"}:
        if "task" in said or "goal" in headed or "metadata" in headed or names & {"agent", "responsavel"}:
            return "aiox-task" if not doc.find("allowed", "scope", "files") or "purpose" in _titles(doc) else "prompt"
    return "aiox-story" if has_contract and ("story" in said or names & {"id", "story", "epic"}) else "prompt"


def _titles(doc: Document) -> set[str]:
    return {section.title.lower() for section in doc.headed("goal")}
