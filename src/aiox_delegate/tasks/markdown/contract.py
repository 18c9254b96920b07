"""What every markdown format has in common: criteria, scope, non-goals and checks."""

from collections.abc import Iterable

from msgspec.structs import replace

from aiox_delegate.model.task import Format, Task
from aiox_delegate.tasks.markdown.check_commands import read_checks
from aiox_delegate.tasks.markdown.criteria import entries, find_criteria, numbered
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import Field, other_role
from aiox_delegate.tasks.markdown.path_lists import PathList, mentioned, prohibitions
from aiox_delegate.tasks.markdown.vocabulary import RECORDS, Role, state_of


def unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def read_contract(doc: Document, kind: Format, written: Document | None = None) -> Task:
    """`written` is the text with its own line numbers, if `doc` was laid out anew."""
    written = written or doc
    criteria = find_criteria(doc)
    allowed = PathList(doc, doc.find("allowed"), writable=True)
    forbidden = PathList(doc, doc.find("forbidden"), writable=False)
    if not allowed.paths and kind in ("prompt", "aidf-task"):
        # A story's Scope is about features, but a prompt's names files.
        vague = PathList(doc, doc.find("scope", "files"), writable=True)
        allowed.paths = [] if vague.plain_words and all(map(str.isalpha, vague.paths)) else vague.paths
        allowed.exceptions += [line for line in vague.exceptions if vague.paths or "/" in line]
    unsettled = forbidden.prose + forbidden.plain_words + allowed.exceptions
    if kind == "prompt":
        unsettled += prohibitions(doc)
    checks, warnings = read_checks(doc, kind)
    if written.end < len(written.lines):
        line = written.end + 1
        warnings.append(f"the code block or comment at line {line} is never closed, so nothing after it is read")
    return Task(
        format=kind,
        criteria=numbered(entry for listed in criteria.values() for entry in listed),
        definition_of_done=() if any(section.role == "done" for section in criteria) else _statements(doc, "done"),
        allowed=unique(allowed.paths),
        forbidden=unique(forbidden.paths),
        allowed_prose=unique(allowed.prose),
        forbidden_prose=unique(unsettled),
        mentioned=() if allowed.paths else tuple(path for path in mentioned(doc) if path not in forbidden.paths),
        non_goals=_statements(doc, "non-goals"),
        checks=unique(checks),
        warnings=tuple(warnings),
    )


def read_work_item(doc: Document, fields: list[Field], kind: Format) -> Task:
    """A story or task: a contract with a status, an executor and a place among others."""
    from aiox_delegate.tasks.markdown.dependencies import read_dependencies
    from aiox_delegate.tasks.markdown.status import read_status

    task = read_contract(doc, kind)
    status, warnings = read_status(doc, fields)
    depends_on, blocks = read_dependencies(doc, fields)
    return replace(
        task,
        status=status,
        state=state_of(status),
        body=doc.text(doc.lines_between(0, len(doc.lines), RECORDS)),
        depends_on=unique(depends_on),
        blocks=unique(blocks),
        other_role=other_role(fields),
        warnings=(*warnings, *task.warnings),
    )


def _statements(doc: Document, role: Role) -> tuple[str, ...]:
    return unique(entry.text for section in doc.find(role) for entry in entries(doc, section))
