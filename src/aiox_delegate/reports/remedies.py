"""The command that leads on from a review that found fault with something other than the executor's code."""

import shlex

from aiox_delegate.model.retry_rules import BEYOND_MENDING
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run

WORK_GONE = "work-gone"  # The rule of the finding that the user has stashed or discarded the run's work.
PROTECTED_OVERWRITTEN = "this protected file, which git ignores, was changed or deleted"
MEND_FIRST = "after you have added the setting or installed the program that the finding names"
_NOT_RUN = "check-not-run"


def next_step(name: str, run: Run, review: Review) -> str | None:
    """The command to run next, or None if the usual one applies."""
    rules = {finding.rule for finding in review.failures}
    rerun = f"aiox-review {name} --rerun"
    if WORK_GONE in rules:
        return _bring_back(run)
    if not rules:
        return f"{rerun}  # {MEND_FIRST}" if _has_a_check_not_run(review) else None
    overwritten = [each.path for each in review.failures if each.message == PROTECTED_OVERWRITTEN and each.path]
    if overwritten and not run.in_worktree:
        return _put_back(name, run, overwritten[0])
    is_completed = run.status == "completed"
    if not rules.isdisjoint(BEYOND_MENDING):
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
    others = [finding for finding in review.failures if finding.rule not in BEYOND_MENDING]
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
