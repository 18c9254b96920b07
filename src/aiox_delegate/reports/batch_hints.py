"""The command that a batch's review points to."""

import shlex

from aiox_delegate.model.retry_rules import BEYOND_MENDING_REASON
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.reports.remedies import MEND_FIRST

BLOCKED_TASK = "task-blocked"  # The rule of the finding that names a blocked task.
_MOST_NAMED = 10


def next_step(name: str, run: Run, review: Review) -> str | None:
    """The command to run next, or None if the batch is ready for a decision, as any other run would be."""
    if any(BEYOND_MENDING_REASON in each.message for each in review.findings if each.rule == BLOCKED_TASK):
        return f"aiox-delegate iterate {name}  # {MEND_FIRST}"
    if review.verdict == "fail":
        failing = _failing_tasks(review)
        others = f"  # or land the rest: aiox-review {run.name} --accept {_each('--without', failing)}"
        return remedy(name, run, review) + (others if failing else "")
    blocked = _blocked_tasks(review)
    if blocked and review.verdict != "pass":
        return f"{_redo(name, run, blocked)}  # or land the rest: aiox-review {run.name} --accept --attest IDS"
    if review.left_out:
        attest = " --attest IDS" if review.verdict == "needs-review" else ""
        return f"aiox-review {name} --accept {_each('--without', list(review.left_out))}{attest}"
    return None


def remedy(name: str, run: Run, review: Review) -> str:
    """The command to run for a batch whose review fails."""
    if run.status not in ("completed", "blocked"):
        return f"aiox-delegate iterate {name}"
    tasks = _failing_tasks(review) or _blocked_tasks(review)
    return _redo(name, run, tasks) if tasks else f"aiox-review {name} --reject"


def _redo(name: str, run: Run, tasks: list[str]) -> str:
    if run.failure == "cap":
        return f"aiox-delegate iterate {name}  # with a higher --max-cost or --max-tokens, or a new --deadline"
    return f"aiox-delegate iterate {name} {_each('--only', tasks[:_MOST_NAMED])} -p 'your guidance'"


def _failing_tasks(review: Review) -> list[str]:
    return list(dict.fromkeys(finding.task for finding in review.failures if finding.task))


def _blocked_tasks(review: Review) -> list[str]:
    return [finding.task for finding in review.findings if finding.rule == BLOCKED_TASK and finding.task]


def _each(option: str, tasks: list[str]) -> str:
    return " ".join(f"{option} {shlex.quote(task)}" for task in tasks[:_MOST_NAMED])
