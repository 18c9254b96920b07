"""The command that a review points to."""

import shlex

from aiox_delegate.model.retry_rules import SETUP_RULES
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run

WORK_GONE = "work-gone"  # The rule of the finding that the user has stashed or discarded the run's work.
MEND_FIRST = "after you have added the setting or installed the program that the finding names"
_NOT_RUN = "check-not-run"

BLOCKED_TASK = "task-blocked"  # The rule of the finding that names a blocked task.
_MOST_NAMED = 10


# The command that leads on from a review that found fault with something other than the executor's code.


def for_a_task(name: str, run: Run, review: Review) -> str | None:
    """The command to run next, or None if the usual one applies."""
    rules = {finding.rule for finding in review.failures}
    rerun = f"aiox-review {name} --rerun"
    if WORK_GONE in rules:
        return _bring_back(run)
    if not rules:
        return f"{rerun}  # {MEND_FIRST}" if _has_a_check_not_run(review) else None
    overwritten = [each.path for each in review.failures if each.remedy == "restore" and each.path]
    if overwritten and not run.in_worktree:
        return _put_back(name, run, overwritten[0])
    is_completed = run.status == "completed"
    if not rules.isdisjoint(SETUP_RULES):
        if is_completed and _fails_only_for_setup(review):
            return f"{rerun}  # {MEND_FIRST}"
        if run.failure is None:
            return f"aiox-delegate iterate {name}  # {MEND_FIRST}"
    if is_completed and _advises_a_setting(review):
        return f"aiox-delegate iterate {name}  # or add the setting that the finding names, then: {rerun}"
    return None


def _has_a_check_not_run(review: Review) -> bool:
    return any(finding.rule == _NOT_RUN and finding.status == "open" for finding in review.findings)


def _advises_a_setting(review: Review) -> bool:
    return any(check.failed and check.advice for check in review.checks)


def _fails_only_for_setup(review: Review) -> bool:
    """A criterion fails along with the command that stands for it."""
    others = [finding for finding in review.failures if finding.rule not in SETUP_RULES]
    return all(finding.item == "criteria" for finding in others)


def _put_back(name: str, run: Run, path: str) -> str:
    """No further attempt can mend this, since the executor is told to leave the file alone."""
    file = shlex.quote(str(run.root / path))
    keep = f"aiox-review {run.name} --waive {shlex.quote(path)} --reason TEXT"
    return f"aiox-delegate restore {name} {file}  # then review again; or, to keep the file as it is: {keep}"


def _bring_back(run: Run) -> str:
    git = f"git -C {shlex.quote(str(run.root))}"
    patch = f"{git} diff-tree -p --binary {run.ref('baseline')} {run.ref('result')}"
    return f"{patch} | {git} apply  # or `git stash pop`, if you stashed it; then review again"


# The command that a batch's review points to.


def for_a_batch(name: str, run: Run, review: Review) -> str | None:
    """The command to run next, or None if the batch is ready for a decision, as any other run would be."""
    if any(each.remedy == "setup" for each in review.findings):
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
