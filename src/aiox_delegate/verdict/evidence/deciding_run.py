"""The run that decides the checks, and what the baseline and the user's last commit say about its results."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.checks import old_failures, sealed_shell
from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.checks.results import Results
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.retry_rules import without_noise
from aiox_delegate.model.review import CheckResult
from aiox_delegate.project import commands
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import extras, worktree
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.evidence.trials import TrialRunner, choosing, for_the_tests

_PIPE = r"(?<!\|)\|(?!\|)"
_MOST_NAMED = 20
_MOST_FLAKY = 3  # More tests than this do not fail by chance.


def at_baseline(trees: Trees, checks: Sequence[Check]) -> Trial:
    return Trial(label="baseline", trees=trees, checks=tuple(checks))


def short_baseline(trees: Trees, checks: Sequence[Check], root: Path) -> Trial:
    """What a linter or a coverage tool says of the baseline matters only if it fails on the change.

    `root` holds the checks' scripts. A check that is held only to no new failure is expected to fail, so it runs whole.
    """
    kept = []
    has_tools = False
    for check in checks:
        steps = commands.steps_of(check.command, root / check.folder)
        if check.no_worse or commands.purpose_of(steps) != "linter":
            kept.append(check)
            has_tools |= any(step.purpose == "linter" or "--cov" in step.text for step in steps)
    probe = SuiteProbe(spares_tools=has_tools and not any(check.no_worse for check in kept))
    return replace(at_baseline(trees, kept), probe=probe)


def rest_of_baseline(short: Trial, checks: Sequence[Check], outcome: TrialResults) -> Trial | None:
    """The checks up to the last one whose failure in `outcome` the short baseline has nothing to compare with."""
    for count in range(len(checks), 0, -1):
        result = outcome.result_of(checks[count - 1])
        if result is None or not result.failed:
            continue
        if checks[count - 1] not in short.checks or (_spared_tools(short) and not result.failing_tests):
            return at_baseline(short.trees, checks[:count])
    return None


def without_false_credit(result: CheckResult, short: Trial, rest: Trial | None) -> CheckResult:
    """A check that passed at the baseline without its tools may have failed with them."""
    ran_whole = not _spared_tools(short) or (rest and any(check.command == result.command for check in rest.checks))
    return result if ran_whole or result.failed_at_baseline else replace(result, failed_at_baseline=None)


def _spared_tools(trial: Trial) -> bool:
    return trial.probe is not None and trial.probe.spares_tools


def settled(runner: TrialRunner, main: Trial, before: TrialResults) -> TrialResults:
    """A few tests that newly fail may be flaky. If they pass in their own files, the checks get a second run."""
    after = runner.run(main)
    failed = TrialResults.by([result for result in after.results if result.failed and not result.timed_out])
    suspects = [case for case in failed.cases.values() if case.status == "failed" and before.status(case) != "failed"]
    if not 0 < len(suspects) <= _MOST_FLAKY or not all(case.name for case in suspects):
        return after
    probe = choosing(dict.fromkeys(case.file for case in suspects))
    if probe.only is not None:
        alone = runner.run(replace(main, label="again", checks=for_the_tests(main.checks, before), probe=probe))
        if any(alone.status(case) != "passed" for case in suspects):
            return after
    # A test may fail only after others, so it is not cleared by passing alone.
    return runner.run(main, again=True)


def is_accused(after: TrialResults, before: TrialResults) -> bool:
    """Whether something went well at the baseline that does not on the change."""
    if any(result.failed for result in after.results):
        return True
    return any(case.status == "passed" and after.status(case) == "skipped" for case in before.cases.values())


def compared(
    results: Results, git: Git, main: Trial, after: TrialResults, baseline: Trial, before: TrialResults
) -> tuple[CheckResult, ...]:
    """Each failure with what is new in it."""
    if not (before.passed or after.passed):
        moved = git.porcelain.moved_files(baseline.trees[""], main.trees[""])
        before = TrialResults.by([old_failures.with_files_moved(result, moved) for result in before.results])
    found = tuple(old_failures.compared(result, before.result_of(result)) for result in after.results)
    if results.had_launch_files(baseline):
        return found
    return tuple(replace(result, trend="unknown") if result.trend == "same" else result for result in found)


def explained(record: Record, seen: Observation, result: CheckResult, before: CheckResult | None) -> CheckResult:
    """Only a failure that the user's own code has too can lie with the sandbox or the machine."""
    if not result.failed or before is None or before.unconfinable:
        return result
    if before.missing_program != result.missing_program:  # The executor's own code calls it, so it can mend that.
        result = replace(result, missing_program=None)
    if not before.failed:
        return replace(result, advice="")
    if lost := extras.beyond_recall(record, seen.checkout):
        # A failure of the baseline excuses nothing if the run has taken away what the baseline had.
        advice = f"the cause may be these ignored files, which the run deleted or overwrote: {some(lost)}"
        return replace(result, failed_at_baseline=None, already_failing=(), trend="worse", advice=advice)
    if not result.advice or before.advice != result.advice:
        return replace(result, advice="")
    is_alike = without_noise(before.tail) == without_noise(result.tail)
    lacks_a_server = result.failed_service or result.advice == sealed_shell.NEEDS_A_SERVER
    nothing_passes = all(case.status != "passed" for case in (*before.cases, *result.cases))
    return replace(result, denied=is_alike or bool(lacks_a_server and nothing_passes))


def with_failed_pipes(
    results: Results, trees: Trees, job: Job, checks: Sequence[Check], found: Sequence[CheckResult]
) -> list[CheckResult]:
    """A pipe exits as its last stage does. So before one proves a requirement, it is run again with `pipefail`."""
    proving = {command for each in (*job.criteria, *job.extra_items) for command in each.commands}
    proving.update(result.command for result in found for step in job.task.steps if result.command in step.text)
    piped = [
        number
        for number, result in enumerate(found)
        if result.command in proving and not result.exit_code and re.search(_PIPE, result.command)
    ]
    marked = list(found)
    if not piped:
        return marked
    strict = [
        replace(check, command=f"set -o pipefail; {check.command}") if number in piped else check
        for number, check in enumerate(checks[: piped[-1] + 1])
    ]
    again = results.run(Trial(label="pipes", trees=trees, checks=tuple(strict), probe=None))
    for number in piped:
        if again[number].exit_code:
            marked[number] = replace(found[number], proves_nothing="an earlier stage of its pipe fails")
    return marked


def with_needed_work(
    results: Results, seen: Observation, job: Job, checks: Sequence[Check], found: list[CheckResult]
) -> list[CheckResult]:
    """A pass is tried again without the user's uncommitted work, and names the files that it needs."""
    uncommitted = _uncommitted(seen, job)
    if not uncommitted or all(result.exit_code for result in found):
        return found

    def without_that_work(trees: Trees, label: str) -> tuple[CheckResult, ...]:
        return results.run(Trial(label=label, trees=seen.checkout.without(trees, uncommitted), checks=tuple(checks)))

    paths = [delta.path for delta in uncommitted]
    marked = []
    try:
        for number, (result, alone) in enumerate(
            zip(found, without_that_work(seen.trees, "without-your-work"), strict=True)
        ):
            named = [path for path in paths if path.rpartition("/")[2].partition(".")[0] in alone.tail]
            is_needed = alone.failed and not result.exit_code
            # If the last commit fails too, the project needs that work with or without this change.
            if is_needed and (named or not without_that_work(seen.baseline.trees, "last-commit")[number].failed):
                result = replace(result, needs_uncommitted=tuple(dict.fromkeys((*named, *paths)))[:_MOST_NAMED])
            marked.append(result)
    except RepositoryError:  # The results stand without this.
        return found
    return marked


def _uncommitted(seen: Observation, job: Job) -> list[Delta]:
    """From the last commit to the baseline, less what the change itself takes along and what no check reads."""
    baseline, git = seen.baseline, seen.checkout.top
    head = baseline.layers[""].state.head
    if head is None or not job.options.allow_dirty:
        return []
    if worktree.holds_uncommitted_work(git, head):
        head = git.resolve(f"{head}^") or head
    taken_along = {delta.path for delta in seen.attribution.reviewed}.union(job.guarded_files)
    deltas = seen.checkout.diff({"": git.tree_of(head)}, {"": baseline.trees[""]})
    return [delta for delta in deltas if delta.path not in taken_along and not delta.path.startswith(".aiox/")]
