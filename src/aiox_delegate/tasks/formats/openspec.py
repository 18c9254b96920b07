"""OpenSpec changes. A change is one task, held to the scenarios of its specs."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Task
from aiox_delegate.tasks.formats.plan_parts import MarkdownPlan, Part, tick_parts
from aiox_delegate.tasks.markdown.document import Document, Section
from aiox_delegate.tasks.task_file import NewsById, TaskFile, only

_SPECS = "specs/**/*.md"
_SCENARIO = r"(?i)\W*+(?:scenario|cen[aá]rio|escenario|场景|場景|シナリオ)[^:：]{0,8}[:：]\s*+"


def recognises(file: TaskFile) -> bool:
    name = file.name.lower()
    is_its_file = name == "tasks.md" or (name == "proposal.md" and file.folder.is_under("openspec"))
    return is_its_file and bool(file.folder.files("proposal.md"))


def read(file: TaskFile) -> list[Task]:
    doc, folder = file.doc, file.folder
    whole = _whole(doc)
    name = re.sub(r"^\d{4}-\d\d-\d\d-", "", folder.name) or whole.id  # Archiving puts a date before the name.
    plan = MarkdownPlan("openspec", doc, [whole], folder, folder.files("proposal.md", "design.md", _SPECS))
    scenarios: list[str] = []
    for spec in folder.files(_SPECS):
        scenarios += _scenarios(plan.parsed[spec])
    task = plan.task(whole, scenarios)
    return [replace(task, id=name, title=name.replace("-", " ").capitalize())]


def write(file: TaskFile, news: NewsById) -> str:
    whole = _whole(file.doc)
    return tick_parts(file.doc, [whole], {whole.id: only(news)})


def _whole(doc: Document) -> Part:
    return Part("change", "", range(len(doc.lines)))


def _scenarios(spec: Document) -> list[str]:
    texts = []
    for section in spec.sections.values():
        opening = re.match(_SCENARIO, section.title)
        if opening and section.start in spec.headings and not _is_removed(section):
            steps = spec.text(range(section.start + 1, spec.last_line(section) + 1))
            texts.append(f"{section.title[opening.end() :]}\n{steps}".strip())
    return texts


def _is_removed(section: Section) -> bool:
    """A scenario under `## REMOVED Requirements` describes what is to go."""
    parent = section.parent
    return parent is not None and (parent.title.upper().startswith("REMOVED") or _is_removed(parent))
