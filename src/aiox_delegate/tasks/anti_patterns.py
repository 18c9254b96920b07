"""The four ways in which a task is commonly written badly, as AIDF's task design names them."""

import re
from collections.abc import Iterator

from aiox_delegate.model.errors import some
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import shorten
from aiox_delegate.tasks.markdown.document import Document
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
    if not task.allowed:
        yield "no scope: it gets scope.default; to narrow it, add an Allowed section, or pass --allow or --plan-scope"
    if wide := [path for path in task.allowed if path.strip("./*") in _WHOLE_TREES]:
        yield f"vague scope: {some(wide)} lets nearly anything change; name the files or folders that the work needs"
    if not task.criteria:
        yield "no criteria: say what must be true afterwards under Acceptance Criteria, or pass --criterion"
    for criterion in task.criteria:
        if _is_subjective(criterion.text):
            quoted = shorten(criterion.text, 60)
            yield f'{criterion.id} cannot be verified: "{quoted}"; name a command or a visible result'
    if task.is_in_plan:
        return  # Its context and its goal are in the plan's other files.
    doc = Document(task.body)
    told = doc.lines_between(0, len(doc.lines), ("criteria", "done", "allowed", "forbidden", "status", "metadata"))
    context = doc.text(number for number in told if number not in doc.headings and number not in doc.front_matter)
    requirements = [s for s in doc.sections.values() if words(s.title) in (["requirements"], ["requisitos"])]
    if _is_thin(context) or (
        requirements and all(_is_thin(s.value + doc.text(doc.content(s)), 6) for s in requirements)
    ):
        yield "missing context: say what is wanted in detail, such as inputs, behaviour and the code to follow"
    goals = [section.value or doc.text(doc.content(section)) for section in doc.find("goal")]
    if _is_overloaded(goals[0] if goals else task.title):
        yield "overloaded goal: it asks for several things at once; split it into tasks with one purpose each"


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
