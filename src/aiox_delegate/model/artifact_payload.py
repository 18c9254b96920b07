"""What an artifact's payload says. Payloads have no fixed key names, so each fact is known by a few."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from aiox_delegate.model.errors import some
from aiox_delegate.model.task_record import Kind

Payload = Mapping[str, Any]

_ENVELOPE_KINDS = {
    "spec": "plan",
    "architecture": "plan",
    "plan": "plan",
    "implementation": "execution",
    "validation": "validation",
    "review": "review",
    "handoff": "handoff",
}
WORK: tuple[Kind, ...] = ("implementation", "validation", "review")

_ALLOWED = "allowed allowed_paths allowed_files allow writable writable_scope writable_paths write_scope owned_files"
_FORBIDDEN = "forbidden forbidden_paths forbidden_files forbid deny denied_paths do_not_touch read_only"
_COMMANDS = "validation_commands commands command checks test_command"
_IMPLEMENTATION = {
    "diff": "diff diff_ref diff_path diff_summary diff_stat patch",
    "commits": "commits commit commit_ids",
    "changed_paths": "changed_paths changed_files files_changed changed changes",
}
_PASSING = {"pass", "passed", "ok", "success", "succeeded", "approve", "approved", "accepted", "published"}
_BLOCKING = {"blocking", "blocker", "critical"}


class Evidence(Struct, frozen=True):
    """A file that exists. Only JSON has a payload, and only an envelope a task and a kind."""

    payload: Payload = {}
    task_id: str | None = None
    kind: str | None = None
    damage: str | None = None


def envelope_kind(kind: Kind) -> str:
    return _ENVELOPE_KINDS.get(kind, "note")


def fault(evidence: Evidence, kind: Kind, task_id: str) -> str | None:
    """Why this file is not evidence of this kind, or None if it is."""
    if evidence.damage:
        return f"is damaged: {evidence.damage}"
    if evidence.kind not in (None, kind, envelope_kind(kind)):
        return f"is an envelope of kind {evidence.kind}"
    if kind in WORK and evidence.task_id not in (None, task_id):
        return f"belongs to task {evidence.task_id}"
    return _payload_fault(evidence.payload, kind)


def _payload_fault(payload: Payload, kind: Kind) -> str | None:
    if kind == "implementation":
        return _implementation_fault(payload)
    if kind == "validation":
        return _validation_fault(payload)
    if kind == "review":
        return _review_fault(payload)
    if kind == "published-doc" and _passed(payload) is False:
        return "records a failure"
    return None


def _implementation_fault(payload: Payload) -> str | None:
    absent = [fact for fact, names in _IMPLEMENTATION.items() if not _records(payload, names)]
    if absent:
        return f"does not record {', '.join(absent)}"
    return None


def scope(payload: Payload) -> tuple[list[str], list[str]]:
    """Allowed and forbidden paths. `scope` itself counts as a list or an object, never as a sentence."""
    nested = _values(payload, "scope writable_scope")
    allowed = _items(payload, _ALLOWED)
    forbidden = _items(payload, _FORBIDDEN)
    for value in nested:
        if isinstance(value, dict):
            allowed += _items(value, _ALLOWED)
            forbidden += _items(value, _FORBIDDEN)
    for value in nested:
        if isinstance(value, list):
            allowed += value
    return _texts(allowed, "path"), _texts(forbidden, "path")


def commands(payload: Payload) -> list[str]:
    return _texts(_items(payload, f"{_COMMANDS} results"), "command cmd")


def not_applicable(payload: Payload) -> list[str]:
    """The kinds of artifact that a decision sets aside."""
    return _texts(_items(payload, "not_applicable"), "kind")


def _validation_fault(payload: Payload) -> str | None:
    results = [item for item in _items(payload, f"{_COMMANDS} results") if isinstance(item, dict)]
    failed = [result for result in results if _passed(result) is False]
    if failed:
        names = some(_texts(failed, "command cmd name"))
        return f"records a failure: {names}".removesuffix(": ")
    if not commands(payload):
        return "records no commands"
    if not _validation_passed(payload, results):
        return "records no passing result"
    return None


def _validation_passed(payload: Payload, results: list[dict[str, Any]]) -> bool:
    """Where no overall outcome is stated, each command needs a passing result of its own."""
    overall = _passed(payload)
    if overall is not None:
        return overall
    passing = [result for result in results if _passed(result)]
    return set(_texts(passing, "command cmd")) >= set(commands(payload))


def _review_fault(payload: Payload) -> str | None:
    if _has_blocking_findings(payload):
        return "has blocking findings"
    verdict = _passed(payload)
    if verdict is False:
        return "records no passing verdict"
    says_nothing_blocks = _values(payload, "blocking_findings") or payload.get("findings") == []
    if verdict is None and not says_nothing_blocks:
        return "records no verdict"
    return None


def _has_blocking_findings(payload: Payload) -> bool:
    if any(_items(payload, "blocking_findings blocking_issues blocking blockers")):
        return True
    return any(isinstance(item, dict) and _blocks(item) for item in _items(payload, "findings issues"))


def _blocks(finding: Payload) -> bool:
    levels = {str(level).lower() for level in _values(finding, "severity level")}
    return any(_values(finding, "blocking")) or bool(levels & _BLOCKING)


def _passed(payload: Payload) -> bool | None:
    """The outcome, or None if none is stated. NOT_RUN, PARTIAL and a command with no exit code have not passed."""
    signs = [str(word).strip().lower() in _PASSING for word in _values(payload, "status result verdict outcome")]
    signs += [flag is True for flag in _values(payload, "passed ok success approved") if isinstance(flag, bool)]
    signs += [str(code) == "0" for code in _values(payload, "exit_code")]
    if any(_items(payload, "failed failures")):
        return False
    return all(signs) if signs else None


def _records(payload: Payload, names: str) -> bool:
    """An empty list is a record too: there may be no commit."""
    return any(value not in (None, "") for value in _values(payload, names))


def _values(payload: Payload, names: str) -> list[Any]:
    """Case, `_`, `-` and spaces in a key do not matter."""
    wanted = names.replace("_", "").split()
    return [value for key, value in payload.items() if "".join(filter(str.isalnum, key.lower())) in wanted]


def _items(payload: Payload, names: str) -> list[Any]:
    """The values under these names, with each list spread out."""
    items = []
    for value in _values(payload, names):
        if isinstance(value, list):
            items += value
        else:
            items.append(value)
    return items


def _texts(items: list[Any], names: str) -> list[str]:
    """Each item is text, or an object with its text under one of these names."""
    found = []
    for item in items:
        if isinstance(item, dict):
            found += _values(item, names)
        else:
            found.append(item)
    return list(dict.fromkeys(text.strip() for text in found if isinstance(text, str) and text.strip()))
