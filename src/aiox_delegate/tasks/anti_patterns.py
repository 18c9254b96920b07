"""The four ways in which a task is commonly written badly, as AIDF's task design names them."""

import re
from collections.abc import Iterator

from aiox_delegate.model.errors import some
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import shorten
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


def warnings(task: Task) -> Iterator[str]:
    yield from _about_the_scope(task)
    yield from _about_the_criteria(task)
    if task.is_in_plan:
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
        yield "no criteria: say what must be true afterwards under Acceptance Criteria, or pass --criterion"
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
