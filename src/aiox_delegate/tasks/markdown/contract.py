"""What every markdown format has in common: criteria, scope, non-goals and checks."""

from collections.abc import Iterable
from itertools import chain

from msgspec.structs import replace

from aiox_delegate.model.task import Format, Task
from aiox_delegate.tasks.markdown.check_commands import read_checks
from aiox_delegate.tasks.markdown.criteria import find_criteria, numbered, texts_under
from aiox_delegate.tasks.markdown.dependencies import read_dependencies
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import Field, other_role
from aiox_delegate.tasks.markdown.path_lists import PathList, mentioned, mentioned_in
from aiox_delegate.tasks.markdown.prohibitions import orders_in, orders_under_never
from aiox_delegate.tasks.markdown.status import read_status
from aiox_delegate.tasks.markdown.steps import story_steps
from aiox_delegate.tasks.markdown.vocabulary import RECORDS, Role, state_of

_MOST_WARNINGS = 5
_READ_AS_LISTS: frozenset[Role] = frozenset({"forbidden", "allowed", "never", "non-goals"})


def unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def read_contract(doc: Document, kind: Format, written: Document | None = None) -> Task:
    """`written` is the text with its own line numbers, if `doc` was laid out anew."""
    written = written or doc
    criteria = find_criteria(doc)
    allowed = _allowed(doc, kind)
    forbidden = PathList(doc, doc.find("forbidden"), writable=False)
    non_goals = _statements(doc, "non-goals")
    never = _statements(doc, "never")
    elsewhere = doc.lines_between(0, len(doc.lines), RECORDS | _READ_AS_LISTS)
    orders = orders_in(doc, elsewhere) + orders_under_never(never + non_goals)
    off_limits = {*forbidden.paths, *mentioned_in(orders)}
    checks, unrun = read_checks(doc, kind)
    warnings = list(unrun.values())[:_MOST_WARNINGS]
    if written.end < len(written.lines):
        line = written.end + 1
        warnings.append(f"the code block or comment at line {line} is never closed, so nothing after it is read")
    return Task(
        format=kind,
        criteria=numbered(chain.from_iterable(criteria.values())),
        definition_of_done=() if any(section.role == "done" for section in criteria) else _statements(doc, "done"),
        allowed=unique(allowed.paths),
        forbidden=unique(forbidden.paths),
        allowed_prose=unique(allowed.prose),
        forbidden_prose=unique(forbidden.prose + forbidden.plain_words + allowed.exceptions + orders),
        mentioned=() if allowed.paths else tuple(path for path in mentioned(doc) if path not in off_limits),
        non_goals=non_goals,
        checks=unique(checks),
        unrun_checks=tuple(unrun),
        warnings=tuple(warnings),
    )


def _allowed(doc: Document, kind: Format) -> PathList:
    allowed = PathList(doc, doc.find("allowed"), writable=True)
    if allowed.paths or kind not in ("prompt", "aidf-task"):
        return allowed
    # A story's Scope is about features, but a prompt's names files.
    vague = PathList(doc, doc.find("scope", "files"), writable=True)
    only_words = vague.plain_words and all(path.isalpha() for path in vague.paths)
    if not only_words:
        allowed.paths = vague.paths
    allowed.exceptions += [line for line in vague.exceptions if vague.paths or "/" in line]
    return allowed


def body_lines(doc: Document) -> list[int]:
    """The lines for the executor. Records of past work are left out, and the prompt lists the criteria itself."""
    listed = criteria_lines(doc)
    return [number for number in doc.lines_between(0, len(doc.lines), RECORDS) if number not in listed]


def criteria_lines(doc: Document) -> set[int]:
    """The lines of the criteria, with their heading if nothing else stands under it."""
    listed: set[int] = set()
    for section, found in find_criteria(doc).items():
        whole = range(section.start, section.end)
        for entry in found:
            listed.update(entry.source)
        rest = [number for number in whole[1:] if number not in listed]
        if all(doc.kinds[number] in ("blank", "rule", "hidden") for number in rest):
            listed.update(whole)
    return listed


def read_work_item(doc: Document, fields: list[Field], kind: Format) -> Task:
    """A story or task: a contract with a status, an executor and a place among others."""
    task = read_contract(doc, kind)
    status, warnings = read_status(doc, fields)
    depends_on, blocks = read_dependencies(doc, fields)
    return replace(
        task,
        status=status,
        state=state_of(status),
        body=doc.text(body_lines(doc)),
        steps=tuple(story_steps(doc).values()) if kind == "aiox-story" else (),
        depends_on=unique(depends_on),
        blocks=unique(blocks),
        other_role=other_role(fields),
        warnings=(*warnings, *task.warnings),
    )


def _statements(doc: Document, role: Role) -> tuple[str, ...]:
    return unique(texts_under(doc, doc.find(role)))
