"""spec-kit features. Each phase of `tasks.md` is a task, held to the acceptance scenarios of its user story."""

import re

from msgspec.structs import replace

from aiox_delegate.model.errors import some
from aiox_delegate.model.task import Task
from aiox_delegate.tasks.formats import kiro
from aiox_delegate.tasks.formats.plan_parts import MarkdownPlan, Part, may_list_steps, tick_parts, with_distinct_ids
from aiox_delegate.tasks.markdown.blocks import MARKER, unmarked
from aiox_delegate.tasks.markdown.contract import Style, body_lines, read_contract
from aiox_delegate.tasks.markdown.criteria import boxes_in, text_of_step, texts_under
from aiox_delegate.tasks.markdown.document import Document, Section
from aiox_delegate.tasks.markdown.fields import Field, title_of, value_of
from aiox_delegate.tasks.markdown.vocabulary import key
from aiox_delegate.tasks.task_file import NewsById, TaskFile

_STEP_LINE = r"\W*?\[.?\] \W{0,4}T-?\d{2,4}"
_STEP_ID = re.compile(r"\W{0,4}T-?\d{2,4}")
_DOCUMENTS = ("spec.md", "plan.md", "data-model.md", "research.md", "quickstart.md", "contracts/*")
_PHASE = r"(?i)(?:\b(?:phase|fase)\b|阶段|階段|フェーズ)\s*+(\d++(?>(?:\.\d++)*)[a-z]?\b)?"
_STORY = (
    r"(?i)(?:\buser stor(?:y|ies)|\bhist[oó]ria(?: de usu[aá]rio)?|\bUS|用户故事|使用者故事|ユーザーストーリー)"
    r"[\s-]*+(\d++[a-z]?(?>(?:\s*+(?:[,&+/]|and)\s*+\d++\b)*))"
)


def recognises(file: TaskFile) -> bool:
    """A list of steps is known by the steps' ids, and else by the files beside it."""
    if _is_spec(file.doc):
        return True
    if may_list_steps(file) and file.has_line(_STEP_LINE):
        return True
    is_beside_a_spec = file.name.lower() == "tasks.md" and file.folder.files("spec.md")
    return bool(is_beside_a_spec) and not kiro.recognises(file)


def _is_spec(doc: Document) -> bool:
    title = title_of(doc)
    has_title = title is not None and key(title.title).startswith("feature specification")
    return has_title and any("scenario" in key(section.title) for section in doc.find("criteria"))


def read(file: TaskFile) -> list[Task]:
    doc, folder = file.doc, file.folder
    if _is_spec(doc):
        return [_read_spec(doc, file.fields)]
    phases = _parts(doc)
    plan = MarkdownPlan("spec-kit", doc, phases, folder, folder.files(*_DOCUMENTS))
    scenarios = _scenarios_by_story(plan.parsed["spec.md"]) if "spec.md" in plan.parsed else {}
    tasks = []
    for phase in phases:
        stories = _stories_of(doc, phase)
        criteria: list[str] = []
        for story in stories:
            criteria += scenarios.get(story, [])
        task = plan.task(phase, criteria)
        lacking = [story for story in stories if not scenarios.get(story)]
        if lacking:
            task = replace(task, warnings=(f"spec.md has no acceptance scenarios for user story {some(lacking)}",))
        tasks.append(task)
    return tasks


def write(file: TaskFile, news: NewsById) -> str:
    return tick_parts(file.doc, _parts(file.doc), news)


def _read_spec(doc: Document, fields: list[Field]) -> Task:
    """`spec.md` on its own is one task. spec-kit never moves its status on from Draft, so that is not read."""
    title = title_of(doc)
    return replace(
        read_contract(doc, "spec-kit", Style()),
        id=value_of(fields, "feature branch"),
        title=title.value or title.title if title else "",
        body=doc.text(body_lines(doc)),
    )


def _parts(doc: Document) -> list[Part]:
    headings = [section for section in doc.sections.values() if section.start in doc.headings and section.level > 1]
    phases: list[Part] = []
    for section in headings:
        is_inside_a_phase = bool(phases) and section.start in phases[-1].lines
        if not is_inside_a_phase and _is_phase(doc, section):
            phases.append(_part(section, len(phases) + 1))
    if not phases and boxes_in(doc, range(len(doc.lines))):
        return [Part("1", "All steps", range(len(doc.lines)))]
    return with_distinct_ids(phases)


def _is_phase(doc: Document, section: Section) -> bool:
    """A heading over steps, unless it only groups phases. A checklist about the plan itself has no step ids."""
    lines = range(section.start + 1, section.end)
    boxes = boxes_in(doc, lines)
    if not boxes:
        return False
    named = re.search(_PHASE, section.title)
    if named and named[1]:
        return True
    groups_phases = any(re.match(_PHASE, doc.sections[number].title) for number in lines if number in doc.headings)
    return not groups_phases and any(_STEP_ID.match(text_of_step(doc.lines[number])) for number in boxes)


def _part(section: Section, position: int) -> Part:
    named = re.search(_PHASE, section.title)
    lines = range(section.start, section.end)
    if named and named[1]:
        return Part(named[1], section.title[named.end() :].lstrip(" :：—–-") or section.title, lines)
    return Part(str(position), section.title, lines)


def _stories_of(doc: Document, phase: Part) -> list[str]:
    """The user stories that the phase's title names. A title such as "P1 User Stories" leaves that to its steps."""
    named = _story_numbers(phase.title)
    if named:
        return named
    tags = [re.findall(r"\[US(\d+)\]", doc.lines[number]) for number in boxes_in(doc, phase.lines)]
    if all(tags) or "user stor" in phase.title.lower():
        return sorted(set().union(*tags))
    return []


def _story_numbers(title: str) -> list[str]:
    return re.findall(r"\d+[a-z]?", " ".join(re.findall(_STORY, title)))


def _scenarios_by_story(spec: Document) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for section in spec.sections.values():
        numbers = _story_numbers(section.title) if section.start in spec.headings else []
        if numbers and not found.get(numbers[0]):
            found[numbers[0]] = _scenarios(spec, section)
    return found


def _scenarios(spec: Document, story: Section) -> list[str]:
    lines = range(story.start + 1, story.end)
    lists = [spec.sections[number] for number in lines if number in spec.sections]
    labelled = texts_under(spec, [section for section in lists if section.role == "criteria"])
    if labelled:
        return labelled
    # In a language that has no label here, the scenarios are the story's numbered list.
    scenarios = []
    for block in spec.walk(lines):
        marker = MARKER.match(spec.lines[block.start])
        if marker and marker[1]:
            scenarios.append(unmarked(spec.text(block)))
    return scenarios
