"""What a worker tells the coordinator of a run that has ended, and what it keeps to itself."""

import os
from collections.abc import Sequence

from aiox_delegate.batch.workers import carried_work
from aiox_delegate.batch.workers.parcels import Answer
from aiox_delegate.calls.describe_call import with_model
from aiox_delegate.calls.spending import Account
from aiox_delegate.model.change import Trees
from aiox_delegate.model.execution import Usage, total
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Finding, Review, Trials
from aiox_delegate.model.run import Run
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor
from aiox_delegate.verdict import added_secrets, assess, read_change
from aiox_delegate.verdict.items import repository, scope, story_state

_MOST_LOG_BYTES = 1_000_000


def answer_for(record: Record) -> tuple[Answer, str | None]:
    """Gives the answer, and the tree of work unless that holds a secret."""
    run, job, account = record.load(), record.read("job", Job), Account(record)
    trees, findings = _gates(record, run)
    holds_secret = any(finding.rule == added_secrets.RULE and finding.status == "fail" for finding in findings)
    limit = account.last_limit_on(with_model(run.provider, run, job), job.caps)
    result = ExecutorResult(
        status=run.status,
        exit_code=run.exit_code,
        reason=run.reason,
        failure=run.failure,
        denied=run.denied,
        usage=total(each.stored().usage for each in record.attempts()),
    )
    answer = Answer(
        result=result,
        provider=run.provider,
        spent=account.spent(),
        spent_more=account.read().presumed != Usage(),
        resets_at=limit.resets_at if limit else None,
        message=record.get("message", str) or "",
        log=_end_of_log(run),
        trials=record.get("trials", Trials),
        findings=tuple(findings),
    )
    work = carried_work.work_on_base(record, run, trees) if trees and not holds_secret else None
    return Redactor.of(record).within(answer), work


def _gates(record: Record, run: Run) -> tuple[Trees, Sequence[Finding]]:
    """The run's trees, and the findings on its scope, story and repository. A cancelled run has had no review."""
    review = record.get("review", Review)
    if review:
        return review.trees, [
            each for each in review.findings if each.item in (scope.ID, story_state.ID, repository.ID)
        ]
    seen = assess.observed(record, run)
    if seen is None:
        return {}, []
    gates = read_change.read(record, run, seen).gates
    return seen.trees, [finding for gate in gates for finding in gate.findings]


def _end_of_log(run: Run) -> str:
    if run.log.is_symlink() or not run.log.is_file():
        return ""
    with run.log.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_LOG_BYTES))
        text = file.read(_MOST_LOG_BYTES).decode(errors="replace")
    return text.partition("\n")[2] if start else text
