"""Asking a second, read-only run to judge the change, and checking what it quotes."""

import msgspec

from aiox_delegate.checklist import leaks
from aiox_delegate.checklist.evidence import Evidence, Observation
from aiox_delegate.formats import prompts, templates
from aiox_delegate.formats.text import load_json
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.review import JudgeAnswer, JudgedCriterion, Judgement
from aiox_delegate.model.text import one_line
from aiox_delegate.system import process
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import executor, run_dir

_INLINE_DIFF_BYTES = 200_000
_SHORTEST_QUOTE = 3


def ask(record: Record, evidence: Evidence, seen: Observation, provider: str) -> Judgement:
    run, job = evidence.run, evidence.job
    schema = templates.load("judge.schema.json")
    evidence.patch.seek(0)
    diff = evidence.patch.read(_INLINE_DIFF_BYTES).decode(errors="replace")
    more = (
        f"\n\nThis is only its start. Read the rest in {run.run_dir / 'diff.patch'}." if evidence.patch.read(1) else ""
    )
    prompt = prompts.render(
        "judge.md",
        job.templates,
        criteria=prompts.numbered((*job.criteria, *job.extra_items)),
        requirements=job.task.body or "None beyond the criteria.",
        root=str(run.root),
        files=prompts.bullets(one_line(f"{each.path} ({each.status})") for each in seen.attribution.reviewed),
        schema=prompts.fenced(schema),
        diff=prompts.fenced(leaks.redact(diff, evidence.private_values)) + more,
    )
    call = executor.Call(provider=provider, purpose="judge", sandbox="read-only", answer_schema=schema)
    ending, report = executor.perform(record, run, job, call, prompt)
    if ending.stop == "cancelled":
        raise process.Cancelled
    message = leaks.redact(report.message, evidence.private_values)
    run_dir.put(run, "judge.md", message)
    answer = None if report.failure else _parsed(message)
    if answer is None:
        why = report.failure.message if report.failure else "its answer is not the JSON that was asked for"
        return Judgement(provider=provider, trees=seen.trees, trouble=f"the judge settled nothing: {why}")
    doubtful = {each.id for each in answer.criteria if not _is_quoted(seen, each, job.guarded_files)}
    verified = tuple(each.id for each in answer.criteria if each.id not in doubtful)
    return Judgement(provider=provider, trees=seen.trees, answer=answer, verified=verified)


def _parsed(message: str) -> JudgeAnswer | None:
    """Models like to wrap the object in a fence or a sentence."""
    try:
        answer = msgspec.convert(load_json(message[message.find("{") : message.rfind("}") + 1], "answer"), JudgeAnswer)
    except (InputError, msgspec.ValidationError):
        return None
    return answer if answer.criteria or answer.files else None


def _is_quoted(seen: Observation, answer: JudgedCriterion, contract_files: tuple[str, ...]) -> bool:
    """The story's own words for a criterion are no evidence that it is met."""
    quote = " ".join((answer.quote or "").split())
    path = (answer.path or "").removeprefix(f"{seen.checkout.root}/").removeprefix("./")
    if len(quote) < _SHORTEST_QUOTE or not path or "\0" in path or path in contract_files:
        return False
    content = seen.checkout.blob(path, seen.checkout.entry(seen.trees, path)) or b""
    return quote in " ".join(content.decode(errors="replace").split())
