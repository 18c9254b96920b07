"""Asking a second, read-only run to judge the change, and checking what it quotes."""

import json
import os
import re
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from aiox_delegate.calls import call_provider
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.git import patch
from aiox_delegate.model.review import JudgeAnswer, JudgedCriterion, Judgement, Review
from aiox_delegate.model.text import one_line
from aiox_delegate.process import supervise_process
from aiox_delegate.reports import prompts
from aiox_delegate.store import redactor, run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.text import templates

_INLINE_DIFF_BYTES = 200_000
_LONGEST_SECRET = 32_000
_SHORTEST_QUOTE = 3
_OBJECT = re.compile(r'\{\s*"')
_MOST_FAULTS = 100


def ask(record: Record, evidence: Evidence, seen: Observation, review: Review, provider: str) -> Judgement:
    run, job = evidence.run, evidence.job
    schema = templates.load("judge.schema.json")
    prompt = prompts.render(
        "judge.md",
        job.templates,
        criteria=prompts.numbered((*job.criteria, *job.extra_items)),
        requirements=job.task.body or "None beyond the criteria.",
        root=str(run.root),
        files=prompts.bullets(one_line(f"{each.path} ({each.status})") for each in seen.attribution.reviewed),
        schema=prompts.fenced(schema),
        diff=_diff(evidence, seen),
    )
    call = call_provider.Call(provider=provider, purpose="judge", sandbox="read-only", answer_schema=schema)
    ending, report = call_provider.perform(record, run, job, call, prompt)
    if ending.stop == "cancelled":
        raise supervise_process.Cancelled
    run_dir.put(run, "judge.md", redactor.redact(report.message, evidence.private_values))
    answer = None if report.failure or ending.stop in ("timeout", "idle") else _parsed(report.message)
    if answer is None:
        why = report.failure.message if report.failure else "its answer is not the JSON that was asked for"
        return Judgement(
            provider=provider, trees=seen.trees, trouble=f"the judge settled nothing: {_clean(why, evidence)}"
        )
    answer = _with_root_paths(answer, seen, run.workdir)
    doubtful = {each.id for each in answer.criteria if not _is_quoted(seen, each, job.guarded_files)}
    verified = tuple(each.id for each in answer.criteria if each.id not in doubtful)
    return Judgement(provider=provider, trees=seen.trees, answer=_without_secrets(answer, evidence), verified=verified)


def _diff(evidence: Evidence, seen: Observation) -> str:
    """The patch is redacted before it is cut, since no rule knows half a secret."""
    with tempfile.TemporaryFile() as file:
        patch.write(seen.checkout, seen.baseline.trees, seen.trees, file)
        file.seek(0)
        start = file.read(_INLINE_DIFF_BYTES + _LONGEST_SECRET).decode(errors="replace")
        is_whole = not file.read(1)
    shown = redactor.redact(start, redactor.unguessable(evidence.private_values))
    if is_whole:
        return prompts.fenced(shown)
    rest = f"This is only its start. Read the rest in {evidence.run.run_dir / 'diff.patch'}."
    return f"{prompts.fenced(shown[:-_LONGEST_SECRET])}\n\n{rest}"


def _parsed(message: str) -> JudgeAnswer | None:
    """Models like to wrap the object in a fence or a sentence, and to correct themselves. The last one counts."""
    found, position, faults = None, 0, 0
    while faults < _MOST_FAULTS and (start := _OBJECT.search(message, position)):
        position = start.end()
        try:
            value, position = json.JSONDecoder().raw_decode(message, start.start())
            answer = msgspec.convert(value, JudgeAnswer)
        except (ValueError, RecursionError, msgspec.ValidationError):
            faults += 1
        else:
            found = answer if answer.criteria or answer.files else found
    return found


def _with_root_paths(answer: JudgeAnswer, seen: Observation, workdir: Path) -> JudgeAnswer:
    """A judge may name a file absolutely, or from the folder that it works in."""
    changed = {delta.path for delta in seen.attribution.reviewed}

    def from_root(path: str) -> str:
        usual, local = (os.path.relpath(base / path, seen.checkout.root) for base in (seen.checkout.root, workdir))
        return local if usual not in changed and local in changed else usual

    return JudgeAnswer(
        tuple(replace(each, path=each.path and from_root(each.path)) for each in answer.criteria),
        tuple(replace(each, path=from_root(each.path)) for each in answer.files),
    )


def _without_secrets(answer: JudgeAnswer, evidence: Evidence) -> JudgeAnswer:
    return JudgeAnswer(
        tuple(
            replace(each, quote=_clean(each.quote, evidence), reason=_clean(each.reason, evidence))
            for each in answer.criteria
        ),
        tuple(replace(each, reason=_clean(each.reason, evidence)) for each in answer.files),
    )


def _clean(text: str | None, evidence: Evidence) -> str:
    return redactor.redact(text or "", evidence.private_values)


def _is_quoted(seen: Observation, answer: JudgedCriterion, contract_files: tuple[str, ...]) -> bool:
    """The story's own words for a criterion are no evidence that it is met."""
    quote = " ".join((answer.quote or "").split())
    path = answer.path
    if len(quote) < _SHORTEST_QUOTE or not path or "\0" in path or path in contract_files:
        return False
    content = seen.checkout.blob(path, seen.checkout.entry(seen.trees, path)) or b""
    return quote in " ".join(content.decode(errors="replace").split())
