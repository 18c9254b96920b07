"""What is checked about a task before it is used: how it is written, its inputs and its checklists."""

import re
from collections.abc import Iterator, Mapping

from aiox_delegate.model.errors import InputError, choose_from, some
from aiox_delegate.model.task import Task, TaskInput
from aiox_delegate.model.text import shorten
from aiox_delegate.system.read_input import load_json
from aiox_delegate.tasks import formats
from aiox_delegate.tasks.markdown.blocks import box_of, unmarked
from aiox_delegate.tasks.markdown.document import Document, parsed
from aiox_delegate.tasks.markdown.vocabulary import words

_WHOLE_TREES = ("", "src", "source", "lib", "app", "apps", "packages")
_SUBJECTIVE = (
    r"\b(?:good|better|nice|nicely|elegant|readable|maintainable|intuitive|robust|user friendly|well \w+ed|"
    r"(?:is|are|be|looks?) (?:clean|fast|fine|ok)|clean code|high quality|best practices|"
    r"works?(?: (?:correctly|properly|well|fine|as expected)|$)|"
    r"bo[am]|melhor|limpo|legivel|funciona(?: (?:corretamente|correctamente|bem|bien)|$)|buen[ao]?|mejor|limpio)\b"
)
_FEWEST_WORDS = 12
_MOST_GOALS = 4

_SCALARS = {
    "number": (r"[+-]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][+-]?\d++)?", "a number"),
    "integer": (r"[+-]?\d++", "a whole number"),
    "boolean": (r"(?i)true|false", "true or false"),
}
_JSON = {"array": (list, 'a JSON array such as ["a", "b"]'), "object": (dict, 'a JSON object such as {"a": 1}')}


# The four ways in which a task is commonly written badly, as AIDF's task design names them.


def anti_patterns(task: Task) -> tuple[str, ...]:
    """Warnings about a task that can be delegated but is likely to go wrong."""
    return (*_about_the_scope(task), *_about_the_criteria(task), *_about_the_text(task))


def _about_the_text(task: Task) -> Iterator[str]:
    if formats.of(task).is_plan:
        return  # The task's context and goal are in the plan's other files.
    doc = parsed(task.body)
    if _is_thin(_context(doc)) or _has_only_thin_requirements(doc):
        yield "missing context: say what is wanted in detail, such as inputs, behaviour and the code to follow"
    if _is_overloaded(_goal(doc, task)):
        yield "overloaded goal: it asks for several things at once; split it into tasks with one purpose each"


def _about_the_scope(task: Task) -> Iterator[str]:
    if not task.allowed:
        yield "no scope: it gets scope.default; to narrow it, add an Allowed section, or pass --allow or --plan-scope"
    wide = [path for path in task.allowed if path.strip("./*") in _WHOLE_TREES]
    if wide:
        yield f"vague scope: {some(wide)} lets nearly anything change; name the files or folders that the work needs"


def _about_the_criteria(task: Task) -> Iterator[str]:
    if not task.criteria:
        yield "no criteria: say what must be true afterwards under Acceptance Criteria, or pass --plan-criteria"
    for criterion in task.criteria:
        if _is_subjective(criterion.text):
            quoted = shorten(criterion.text, 60)
            yield f'{criterion.id} cannot be verified: "{quoted}"; name a command or a visible result'


def _context(doc: Document) -> str:
    """What the task says beside its contract, its headings and its metadata."""
    told = doc.lines_between(0, len(doc.lines), ("criteria", "done", "allowed", "forbidden", "status", "metadata"))
    return doc.text(number for number in told if number not in doc.headings and number not in doc.front_matter)


def _has_only_thin_requirements(doc: Document) -> bool:
    texts = []
    for section in doc.sections.values():
        if words(section.title) in (["requirements"], ["requisitos"]):
            texts.append(section.value + doc.text(doc.content(section)))
    return bool(texts) and all(_is_thin(text, 6) for text in texts)


def _goal(doc: Document, task: Task) -> str:
    goals = doc.find("goal")
    if not goals:
        return task.title
    return goals[0].value or doc.text(doc.content(goals[0]))


def _is_subjective(text: str) -> bool:
    """A short matter of taste, with no code or figure to hold it to."""
    if len(text) > 80 or re.search(r"[`\d]", text):
        return False
    return bool(re.search(_SUBJECTIVE, " ".join(words(text))))


def _is_thin(text: str, fewest: int = _FEWEST_WORDS) -> bool:
    return len(words(re.sub(r"\[[^\[\]]*\](?!\()", "", text[:5000]))) < fewest


def _is_overloaded(goal: str) -> bool:
    sentence = re.sub(r"\([^()]*\)|`[^`]*`", "", re.split(r"\.\s|\n\n|\n[-*]", goal[:2000])[0])
    joins = re.findall(r"\s(?:and|e|y)\s", sentence)
    return len(joins) >= 3 or len(re.split(r",(?: and| e| y)?\s|\s(?:and|e|y)\s", sentence)) > _MOST_GOALS


# Checking `--input` values against what a task definition declares.


def bound_inputs(task: Task, given: Mapping[str, str]) -> dict[str, str]:
    declared = {declaration.name: declaration for declaration in task.inputs}
    for name, value in given.items():
        if name not in declared:
            hint = choose_from(name, declared) if declared else "leave out --input: the task declares none"
            raise InputError(f"the task has no input named {name}", hint)
        _check(declared[name], value)
    _require_values(declared, given)
    return {name: given[name] for name in declared if name in given}


def _require_values(declared: Mapping[str, TaskInput], given: Mapping[str, str]) -> None:
    missing = [name for name in declared if declared[name].required and not given.get(name, "").strip()]
    if missing:
        options = " ".join(f"--input {name}=VALUE" for name in missing)
        raise InputError(f"the task needs a value for {some(missing)}", f"add {options}")


def _check(declared: TaskInput, value: str) -> None:
    stated = f"input {declared.name} is {shorten(value, 60)!r}"
    if declared.choices and declared.type != "array" and value not in declared.choices:
        raise InputError(f"{stated}, not one of {', '.join(declared.choices)}", choose_from(value, declared.choices))
    if expected := _expected(declared.type, value):
        raise InputError(f"{stated}, but its type is {declared.type}", f"give {expected}")


def _expected(kind: str, value: str) -> str | None:
    """What a value of this type looks like, if `value` is not one."""
    if kind in _SCALARS:
        pattern, wording = _SCALARS[kind]
        return None if re.fullmatch(pattern, value) else wording
    if kind in _JSON:
        shape, wording = _JSON[kind]
        try:
            return None if isinstance(load_json(value, "the value"), shape) else wording
        except InputError:
            return wording
    return None


# A project's own review checklist, as a markdown file.


def checklist_items(text: str) -> list[str]:
    """The items with a checkbox or, if none has one, every list item. One that is nested is an item too."""
    doc = Document(text)
    shown = [number for number, kind in enumerate(doc.kinds) if kind == "text" and number not in doc.front_matter]
    starts = [number for number in shown if box_of(doc.lines[number])]
    if not starts:
        starts = [number for number in shown if number in doc.items]
    texts = (_item(doc, start) for start in starts)
    return list(filter(None, texts))


def _item(doc: Document, start: int) -> str:
    """The item's first line and those that it wraps onto, as one line."""
    lines = [start]
    for number in range(start + 1, doc.items.get(start, start + 1)):
        if number in doc.items or doc.kinds[number] != "text" or box_of(doc.lines[number]):
            break
        lines.append(number)
    return " ".join(unmarked(doc.text(lines)).split())
