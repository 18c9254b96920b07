"""The texts that a provider is given, and the JSON that some of them ask for."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import TypeVar

import msgspec

from aiox_delegate.model.job import Check, Requirement
from aiox_delegate.model.review import Finding
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import one_line, printable
from aiox_delegate.system import read_input
from aiox_delegate.system.read_input import read_text

OVERRIDABLE = ("prompt.md", "feedback.md", "preflight.md", "plan_scope.md", "plan_criteria.md", "judge.md")
_INLINE_BYTES = 32_000
_DOCUMENT_BYTES = 64_000
_MOST_FINDINGS = 60
_OBJECT = re.compile(r'\{\s*"')
_MOST_OBJECTS = 1000

Answer = TypeVar("Answer", bound=msgspec.Struct)
_MOST_RULE_FILES = 30
_USUAL_TESTING = (
    "Add or update tests for the behaviour that you change, where the scope allows it. A test of new or changed "
    "behaviour must fail without your change."
)
_TESTING = {
    "refactor": "Behaviour that stays as it is needs no new test. Add one for any behaviour that you do change.",
    "test": "Your tests may pass on the code as it is. Each has to notice if the behaviour that it covers breaks.",
}


def overrides(project: Path) -> dict[str, str]:
    if not os.path.isdir(f"{project}/{read_input.OVERRIDES}"):
        return {}
    return {
        name: read_input.load_template(name, project)
        for name in OVERRIDABLE
        if (project / read_input.OVERRIDES / name).exists()
    }


def render(name: str, own: Mapping[str, str], **values: str | None) -> str:
    """A section is left out if all that it would show is None."""
    sections = re.split(r"(?m)^(?=## )", own.get(name) or read_input.load_template(name))
    lacking = {key for key, value in values.items() if value is None}
    kept = sections[:1]
    for section in sections[1:]:
        placeholders = Template(section).get_identifiers()
        if not (placeholders and lacking.issuperset(placeholders)):
            kept.append(section)
    return read_input.fill_template("".join(kept), name, {key: value or "" for key, value in values.items()})


def bullets(lines: Iterable[str], empty: str = "") -> str:
    return "\n".join("- " + line.replace("\n", "\n  ") for line in lines) or empty


def fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text.rstrip()}\n{fence}"


def numbered(requirements: Sequence[Requirement]) -> str:
    lines = (f"{each.id}: {each.text}".replace("\n", "\n   ") for each in requirements)
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def brief(
    task: Task,
    own: Mapping[str, str],
    *,
    story_path: str | None,
    requirements: Sequence[Requirement],
    also_allowed: Sequence[str],
    also_forbidden: Sequence[str],
    checks: Sequence[Check],
    documents: Mapping[str, Path],
    rules: Mapping[str, Path],
    cited_rules: Sequence[str],
    kind: str,
) -> str:
    quoted = [_quoted(name, path, _INLINE_BYTES) for name, path in rules.items()]
    notes = [task.body or "None beyond the criteria.", *_design_documents(documents)]
    return render(
        "prompt.md",
        own,
        title=one_line(task.title),
        story_id=one_line(task.id or "none"),
        story_path=story_path or "none",
        criteria=numbered(requirements),
        requirements="\n\n".join(notes),
        allowed=bullets(dict.fromkeys([*task.allowed, *also_allowed, *task.allowed_prose])),
        forbidden=bullets(dict.fromkeys([*task.forbidden, *task.forbidden_prose, *also_forbidden])),
        non_goals=bullets([*task.non_goals, "Changes outside the scope."]),
        checks=bullets(dict.fromkeys(check.command for check in checks), "None is declared: run the project's own."),
        rules="\n\n".join([*quoted, *_cited(cited_rules), "Keep to the code's conventions."]),
        testing=_TESTING.get(kind, _USUAL_TESTING),
    )


def _cited(rule_files: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(rule_files))
    cited = [f"Follow {one_line(name)}." for name in names[:_MOST_RULE_FILES]]
    if len(names) > _MOST_RULE_FILES:
        cited.append("Other folders have such files too: look for one wherever you work.")
    if any("/" in name for name in names):
        cited.append("A folder's rules hold for the files under it.")
    return cited


def _quoted(name: str, path: Path, most_bytes: int) -> str:
    return f"### {name}\n\n{read_text(path).strip()}" if path.stat().st_size <= most_bytes else f"Read {name} first."


def _design_documents(documents: Mapping[str, Path]) -> list[str]:
    """Markdown is quoted, in the plan's order, for as long as there is room. The rest is cited."""
    parts, room = [], _DOCUMENT_BYTES
    for name, path in documents.items():
        parts.append(_quoted(name, path, room if path.suffix in (".md", ".txt") else -1))
        room -= len(parts[-1].encode())
    if parts:
        parts.insert(0, "The plan's documents follow. They describe the whole plan: do only this task's part of it.")
    return parts


def feedback(own: Mapping[str, str], attempt: int, findings: Sequence[Finding], guidance: Sequence[str]) -> str:
    def described(finding: Finding) -> str:
        kind = f"{finding.item} ({'doubt' if finding.doubt else finding.status}) {finding.place}"
        line = one_line(f"{kind.strip()}: {finding.message}")
        return f"{line}\n{fenced(printable(finding.detail))}" if finding.detail else line

    listed = [described(finding) for finding in findings[:_MOST_FINDINGS]]
    if len(findings) > _MOST_FINDINGS:
        listed.append(f"and {len(findings) - _MOST_FINDINGS} more of these")
    notes = "\n\n".join(filter(None, guidance)) or "Mend what the review found."
    return render("feedback.md", own, attempt=str(attempt), findings=bullets(listed, "None."), guidance=notes)


def json_answer(message: str, shape: type[Answer]) -> Answer | None:
    """Models wrap an object in a fence or a sentence, and correct themselves. The last that says something counts."""
    found, position = None, 0
    for _ in range(_MOST_OBJECTS):
        start = _OBJECT.search(message, position)
        if start is None:
            break
        position = start.end()  # An object that is no answer may hold one.
        with suppress(ValueError, RecursionError, msgspec.ValidationError):
            value, end = json.JSONDecoder().raw_decode(message, start.start())
            if any(map(value.get, shape.__struct_fields__)):
                found, position = msgspec.convert(value, shape), end
    return found
