"""What the baseline, and the user's last commit, say about a check's result."""

from msgspec.structs import replace

from aiox_delegate.calls import check_in_copy
from aiox_delegate.changes import launch_furnishings, starting_point
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.probe import SuiteProbe
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline, Delta, Trees
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.retry_rules import without_noise
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record

_MOST_NAMED = 20
_NEEDS_NETWORK = "at the baseline it passes with the network, so it needs `review.network: true`"


def check_early(record: Record, run: Run, job: Job, copies: int) -> None:
    """Also leaves this many scratch copies ready for the review."""
    baseline = record.read("baseline", Baseline)
    results = Results(record, run, job, Checkout.of(run.root, baseline.layers))
    for check in job.checks:
        at_baseline(results, baseline.trees, check)
    results.warm(baseline.trees, copies)


def at_baseline(results: Results, trees: Trees, check: Check) -> CheckResult:
    """Usually known already, because the baseline is checked while the executor works."""
    return results.run(trees, check, "baseline", SuiteProbe())


def explained(
    results: Results, seen: Observation, run: Run, job: Job, check: Check, result: CheckResult
) -> CheckResult:
    """A failure is compared with the baseline. A pass is tried again without the user's uncommitted work."""
    try:
        if result.failed:
            return _explained_failure(results, seen, run, job, check, result)
        if result.exit_code == 0:
            return replace(result, needs_uncommitted=_needed_work(results, seen, job, check))
    except RepositoryError:  # The result stands without its explanation.
        pass
    return result


def unless_spoilt(record: Record, seen: Observation, result: CheckResult) -> CheckResult:
    """A failure of the baseline excuses nothing if the run has taken away what the baseline had."""
    if not (result.failed_at_baseline or result.already_failing):
        return result
    lost = launch_furnishings.beyond_recall(record, seen.checkout)
    if not lost:
        return result
    advice = result.advice or f"the cause may be these ignored files, which the run deleted or overwrote: {some(lost)}"
    return replace(result, failed_at_baseline=None, already_failing=(), advice=advice)


def _explained_failure(
    results: Results, seen: Observation, run: Run, job: Job, check: Check, result: CheckResult
) -> CheckResult:
    before = at_baseline(results, seen.baseline.trees, check)
    if before.unconfinable:
        return result
    result = replace(result, failed_at_baseline=before.failed)
    if before.missing_program != result.missing_program:  # The executor's own code calls it, so it can mend that.
        result = replace(result, missing_program=None)
    if not before.failed or result.missing_program:
        return result
    if (
        _may_try_network(results, seen, run, job)
        and results.run_with_network(seen.baseline.trees, check).exit_code == 0
    ):
        return replace(result, denied=True, advice=_NEEDS_NETWORK)
    is_alike = (before.advice, without_noise(before.tail)) == (result.advice, without_noise(result.tail))
    return replace(result, denied=bool(result.advice) and is_alike)


def _may_try_network(results: Results, seen: Observation, run: Run, job: Job) -> bool:
    """Only the user's own code gets the network, and only if the user has not refused it outright."""
    review, head = job.config.review, seen.baseline.layers[""].state.head
    if check_in_copy.has_network(job) or review.network is False or not review.confine:
        return False
    since = results.since_launch
    if since.dependencies or since.touches_launch_files:
        return False
    return head is None or starting_point.is_users_commit(run, head)


def _needed_work(results: Results, seen: Observation, job: Job, check: Check) -> tuple[str, ...]:
    """The user's uncommitted files, if the check passes at the last commit and the change fails without them."""
    uncommitted = _uncommitted(seen, job)
    if not uncommitted:
        return ()
    alone = results.run(seen.checkout.without(seen.trees, uncommitted), check, "without-your-work")
    if not alone.failed:
        return ()
    paths = [delta.path for delta in uncommitted]
    named = [path for path in paths if path.rpartition("/")[2].partition(".")[0] in alone.tail]
    committed = results.run(seen.checkout.without(seen.baseline.trees, uncommitted), check, "last-commit")
    if committed.failed and not named:  # The project needs that work, with or without this change.
        return ()
    return tuple(dict.fromkeys((*named, *paths)))[:_MOST_NAMED]


def _uncommitted(seen: Observation, job: Job) -> list[Delta]:
    """From the last commit to the baseline, less what the change itself takes along and what no check reads."""
    baseline, git = seen.baseline, seen.checkout.top
    head = baseline.layers[""].state.head
    if head is None or not job.options.allow_dirty:
        return []
    if starting_point.holds_uncommitted_work(git, head):
        head = git.resolve(f"{head}^") or head
    taken_along = {delta.path for delta in seen.attribution.reviewed}.union(job.guarded_files)
    deltas = seen.checkout.diff({"": git.tree_of(head)}, {"": baseline.trees[""]})
    return [delta for delta in deltas if delta.path not in taken_along and not delta.path.startswith(".aiox/")]
