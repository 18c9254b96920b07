"""The issues of beads, exported as one JSON object a line. Its database is the record, so nothing is written."""

import re
import shlex
from collections import defaultdict

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.task import State, Task
from aiox_delegate.tasks.formats.prompt import read_prompt
from aiox_delegate.tasks.json_file import stripped
from aiox_delegate.tasks.markdown.criteria import criteria_in_text
from aiox_delegate.tasks.markdown.vocabulary import state_of
from aiox_delegate.tasks.task_file import TaskFile

_STATES: dict[str, State] = {"tombstone": "finished", "pinned": "shelved"}
_NOT_WORK = ("message", "gate", "agent", "role", "event")


class Link(Struct, frozen=True):
    depends_on_id: str
    type: str = "blocks"


class Bead(Struct, frozen=True):
    id: str
    title: str
    description: str | None = None
    design: str | None = None
    notes: str | None = None
    acceptance_criteria: str | list[str] | None = None
    status: str = "open"
    issue_type: str = "task"
    dependencies: list[Link] | None = None

    def linked(self, kind: str) -> list[str]:
        return [link.depends_on_id for link in self.dependencies or () if link.type == kind]


class _Line(Struct):
    kind: str = msgspec.field(default="issue", name="_type")  # An export may also hold an agent's memories.


def recognises(file: TaskFile) -> bool:
    return file.name == "issues.jsonl" or '"issue_type"' in file.text


def read(file: TaskFile) -> list[Task]:
    beads = _beads_in(file)
    children = defaultdict(list)
    for bead in beads.values():
        for parent in bead.linked("parent-child"):
            children[parent].append(bead.id)
    return [_as_task(bead, beads, children) for bead in beads.values()]


def _beads_in(file: TaskFile) -> dict[str, Bead]:
    beads: dict[str, Bead] = {}
    for number, line in enumerate(re.split(r"\r\n|\n|\r", file.text), 1):
        place = f"{file.source}, line {number}"
        try:
            if not line.strip() or msgspec.json.decode(line, type=_Line).kind != "issue":
                continue
            bead = msgspec.json.decode(line, type=Bead)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{place}: not an issue of beads: {error}", "export it again with `bd export`") from error
        if bead.id in beads:
            raise InputError(f"{place}: the id {bead.id} is repeated", "export it again with `bd export`")
        beads[bead.id] = bead
    if not beads:
        raise InputError(f"{file.source} holds no issue", "add one with `bd create`, then run `bd export`")
    return beads


def _as_task(bead: Bead, beads: dict[str, Bead], children: dict[str, list[str]]) -> Task:
    status, state = bead.status, _STATES.get(bead.status) or state_of(bead.status)
    is_only_a_group = bead.issue_type == "epic" and bead.id in children
    if state != "finished" and (is_only_a_group or bead.issue_type in _NOT_WORK):
        status, state = f"{status} ({bead.issue_type})", "shelved"
    described = read_prompt("\n\n".join(stripped([bead.description or "", bead.design or ""])))
    stated = bead.acceptance_criteria or ""
    own_criteria, remarks = criteria_in_text(stated if isinstance(stated, str) else "- " + "\n- ".join(stated))
    blockers = _blockers(bead, beads, children)
    unknown = [name for name in blockers if name not in beads]
    warnings = [*described.warnings, *remarks]
    if unknown:
        warnings.append(f"{bead.id} waits for {some(unknown)}, which this file lacks: make sure that it is finished")
    texts = [bead.description, bead.design] if own_criteria else [described.body]
    if remarks:
        texts.append(str(stated))  # The executor gets the sentences that are no criteria too.
    return replace(
        described,
        format="beads",
        id=bead.id,
        title=bead.title,
        status=status,
        state=state,
        body="\n\n".join(filter(None, [*texts, bead.notes])),
        criteria=own_criteria or described.criteria,
        depends_on=tuple(name for name in blockers if name in beads),
        close_command=shlex.join(["bd", "close", bead.id]),
        warnings=tuple(warnings),
    )


def _blockers(bead: Bead, beads: dict[str, Bead], children: dict[str, list[str]]) -> list[str]:
    """What blocks a parent blocks its children too. To wait for an open epic is to wait for its children."""
    family = [bead]
    seen = {bead.id}
    for member in family:
        parents = [name for name in member.linked("parent-child") if name in beads and name not in seen]
        seen.update(parents)
        family += [beads[name] for name in parents]
    waiting = [name for member in family for name in member.linked("blocks")]
    found = []
    for name in waiting:
        if name in seen:
            continue
        seen.add(name)
        other = beads.get(name)
        if other and other.issue_type == "epic" and other.status != "closed" and name in children:
            waiting += children[name]
        else:
            found.append(name)
    return found
