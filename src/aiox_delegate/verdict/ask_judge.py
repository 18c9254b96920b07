"""Asking a second, read-only run to judge the change."""

from collections.abc import Iterator

from aiox_delegate.calls import call_provider
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.review import Judgement, Review
from aiox_delegate.model.text import one_line
from aiox_delegate.process import supervise_process
from aiox_delegate.reports import prompts, short_report
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.text import templates
from aiox_delegate.verdict import judge_answer

_INLINE_DIFF_BYTES = 200_000
_MOST_OUTPUT = 2000
_MOST_DOUBTS = 100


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
        checks=prompts.bullets(_checks(review), "None was run."),
        tests=prompts.bullets(_tests(review), "None was named."),
        doubts=prompts.bullets(_doubts(review), "None."),
        report=prompts.fenced(review.executor_report),
        schema=prompts.fenced(schema),
        diff=_diff(evidence, seen),
    )
    call = call_provider.Call(provider=provider, purpose="judge", sandbox="read-only", answer_schema=schema)
    ending, report = call_provider.perform(record, run, job, call, evidence.redactor.text(prompt))
    if ending.stop == "cancelled":
        raise supervise_process.Cancelled
    run_dir.put(run, "judge.md", evidence.redactor.text(report.message))
    hide = evidence.redactor.text
    has_answered = not report.failure and ending.stop not in ("timeout", "idle")
    answer = judge_answer.parsed(report.message) if has_answered else None
    if answer is None:
        why = report.failure.message if report.failure else "its answer is not the JSON that was asked for"
        return Judgement(provider=provider, trees=seen.trees, trouble=f"the judge settled nothing: {hide(why)}")
    return judge_answer.Verifier(evidence, seen, hide).judgement(provider, answer, review)


def _diff(evidence: Evidence, seen: Observation) -> str:
    shown, is_whole = evidence.redactor.excerpt(seen.checkout, seen.baseline.trees, seen.trees, _INLINE_DIFF_BYTES)
    if is_whole:
        return prompts.fenced(shown)
    rest = f"This is only its start. Read the rest in {evidence.run.run_dir / 'diff.patch'}."
    return f"{prompts.fenced(shown)}\n\n{rest}"


def _checks(review: Review) -> Iterator[str]:
    for result in review.checks:
        said = one_line(f"`{result.command}` exited with {result.exit_code}")
        yield f"{said}\n{prompts.fenced(result.tail[-_MOST_OUTPUT:])}" if result.exit_code else said


def _tests(review: Review) -> Iterator[str]:
    for criterion in review.criteria:
        for test in criterion.tests:
            yield one_line(f"{criterion.id}: {test.id} is {'proven' if test.proven else 'NOT proven'}")


def _doubts(review: Review) -> Iterator[str]:
    for finding in review.doubts[:_MOST_DOUBTS]:
        said = one_line(f"{finding.id}: {short_report.describe(finding)}")
        yield f"{said}\n{prompts.fenced(finding.detail)}" if finding.detail else said
