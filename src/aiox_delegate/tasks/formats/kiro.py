"""Kiro specs. Each top-level item of `tasks.md` is a task, held to the requirements that it cites."""

import re

from msgspec.structs import replace

from aiox_delegate.model.errors import some
from aiox_delegate.model.task import Task
from aiox_delegate.tasks.formats.plan_parts import MarkdownPlan, Part, may_list_steps, tick_parts, with_distinct_ids
from aiox_delegate.tasks.markdown.blocks import MARKER, unmarked
from aiox_delegate.tasks.markdown.criteria import boxes_in, mark_of, text_of_step
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.task_file import NewsById, TaskFile

_REQUIREMENT_FILES = ("requirements.md", "bugfix.md")
# `_Requirements: 1.1, 2.3_`, or `**Validates: Requirements 1.2**`.
_CITATION = (
    r"(?i)(?:^\W*+|[_*(]|validates: )(?:requirements?|requisitos?|requerimientos?|需求|要件|요구사항)[*_:： ]++"
    r"(?=[^\W\d]*+[\s-]?\d)"
)
_CITED = r"(\d++)(?:\.(\d++)(?:\s?[-–]\s?(?:\1\.)?(\d++)(?!\.\d))?)?"
_ITEM_NUMBER = r"(?i)\W{0,3}(?:task )?(\d++(?>(?:\.\d++)*))[.):]?[*\s]++"
_REQUIREMENT_HEADING = re.compile(r"\W*+(?:[^\W\d]++[\s-]*+){0,2}(\d++)(?!\.\d)")
_MUST_FAIL = r"(?i)\b(?:must|should|will|expected to|test) fails?\W+on (?:the )?unfixed code"
_FIX = r"(?i)(?:(?:implement|apply) (?:the |a )?)?(?:bug ?)?fix\b"
_DESCRIBES_THE_BUG = r"(?i)\W*current behaviou?r"
_DOTTED_LINE = re.compile(r"\**+(\d++)\.(\d++)[.:*]*+\s++")

# The keys are a requirement's number, then a criterion's. The text is empty for one that describes a bug.
Requirements = dict[str, dict[str, str]]


def recognises(file: TaskFile) -> bool:
    if not may_list_steps(file):
        return False
    is_beside_requirements = file.name.lower() == "tasks.md" and file.folder.files(*_REQUIREMENT_FILES)
    return bool(is_beside_requirements) or file.has_line(r"(?i)\W*+_Requirements?: ")


def read(file: TaskFile) -> list[Task]:
    doc, folder = file.doc, file.folder
    items = _parts(doc)
    plan = MarkdownPlan("kiro", doc, items, folder, folder.files(*_REQUIREMENT_FILES, "design.md"))
    requirements: Requirements = {}
    for name in folder.files(*_REQUIREMENT_FILES):
        requirements = _requirements(plan.parsed[name]) | requirements
    tasks = []
    for item in items:
        cited, unknown = _cited(doc, item, requirements)
        task = plan.task(item, cited or _own_words(doc, item))
        if unknown:
            warning = f"task {item.id} cites {some(unknown)}, which requirements.md lacks"
            task = replace(task, warnings=(*task.warnings, warning))
        tasks.append(task)
    return tasks


def write(file: TaskFile, news: NewsById) -> str:
    return tick_parts(file.doc, _parts(file.doc), news)


def _parts(doc: Document) -> list[Part]:
    """Kiro often writes `2.1` at the same margin as `2`. The number makes it a sub-item all the same."""
    items: list[Part] = []
    boxes = boxes_in(doc, range(len(doc.lines)))
    numbers = {line: re.match(_ITEM_NUMBER, text_of_step(doc.lines[line])) for line in boxes}
    is_numbered = any(numbers.values())
    for line in boxes:
        number = numbers[line]
        end = doc.sections[line].end if line in doc.headings else doc.items.get(line, line + 1)
        last = items[-1] if items else None
        if last and (line in last.lines or (number and number[1].startswith(f"{last.id}."))):
            items[-1] = replace(last, lines=range(last.lines.start, max(end, last.lines.stop)))
        elif number:
            items.append(Part(number[1], number.string[number.end() :].strip("* "), range(line, end), line))
        elif not is_numbered:
            items.append(Part(str(len(items) + 1), text_of_step(doc.lines[line]), range(line, end), line))
    return with_distinct_ids(_with_red_tests_joined(doc, items))


def _with_red_tests_joined(doc: Document, items: list[Part]) -> list[Part]:
    """A bug's test that must fail could pass no review alone, so it is one task with the items up to the fix."""
    fixes = [number for number, item in enumerate(items) if re.match(_FIX, item.title)]
    for number, item in enumerate(items[: fixes[0]] if fixes else ()):
        is_open = mark_of(doc.lines[item.lines.start]) != "x"
        if is_open and re.search(_MUST_FAIL, doc.text(item.lines)):
            fix = items[fixes[0]]
            joined = replace(item, title=fix.title, lines=range(item.lines.start, fix.lines.stop))
            return [*items[:number], joined, *items[fixes[0] + 1 :]]
    return items


def _own_words(doc: Document, item: Part) -> list[str]:
    """An item that cites nothing, such as a checkpoint, is held to its sub-items, or else to its own text."""
    if boxes_in(doc, item.step_lines):
        return []
    return ["\n".join([item.title, *(doc.lines[number].strip() for number in item.step_lines)]).strip()]


def _cited(doc: Document, item: Part, requirements: Requirements) -> tuple[list[str], list[str]]:
    """The text of each criterion that the item cites, and the citations that name none."""
    texts: list[str] = []
    unknown = []
    for number in item.lines:
        citation = re.search(_CITATION, doc.lines[number])
        if not citation:
            continue
        listed = re.sub(r"\([^()]*\)", "", citation.string[citation.end() :])
        for cited in re.finditer(_CITED, listed):
            found = _criteria_named(cited, requirements)
            texts += filter(None, found)
            if not found:
                unknown.append(cited[0])
    return texts, unknown


def _criteria_named(cited: re.Match[str], requirements: Requirements) -> list[str]:
    """`2` names all of a requirement's criteria, `2.1` one, and `2.1-2.3` a range."""
    requirement, first, last = cited.groups()
    texts = []
    for number, text in requirements.get(requirement, {}).items():
        if first is None or int(first[:9]) <= int(number[:9]) <= int((last or first)[:9]):
            texts.append(text and f"{text} (requirement {requirement}.{number})")
    return texts


def _requirements(doc: Document) -> Requirements:
    found: Requirements = {}
    current, level, is_the_bug = None, 0, False
    for block in doc.walk(range(len(doc.lines))):
        line = doc.lines[block.start]
        if block.start in doc.headings:
            is_the_bug = bool(re.match(_DESCRIBES_THE_BUG, doc.sections[block.start].title))
            numbered = _REQUIREMENT_HEADING.match(doc.sections[block.start].title)
            if numbered:
                current, level = numbered[1], doc.headings[block.start]
            elif doc.headings[block.start] <= level and doc.sections[block.start].role != "criteria":
                current = None
            continue
        text = unmarked(doc.text(block))
        dotted, marker = _DOTTED_LINE.match(text), MARKER.match(line)
        if dotted:
            found.setdefault(dotted[1], {}).setdefault(dotted[2], "" if is_the_bug else text[dotted.end() :])
        elif current and marker and marker[1]:
            found.setdefault(current, {}).setdefault(marker[1], text)
    return found
