"""A run's change and its review, to be read: as a patch, a page, SARIF or the body of a pull request.

The change comes from git, since the copy in RUN_DIR can be altered.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.api import reviews
from aiox_delegate.batch import batch_branch
from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Change, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.scope import matcher
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import callers_sandbox
from aiox_delegate.system.callers_sandbox import InSandboxError
from aiox_delegate.system.git import patch
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import observe
from aiox_delegate.verdict import assess, review_run
from aiox_delegate.verdict.reports import for_tools, markdown_report
from aiox_delegate.verdict.reports.task_graph import GraphTask
from aiox_delegate.verdict.review_run import Reviewed


class ShownChange(Struct, frozen=True, kw_only=True):
    checkout: Checkout
    old: Trees
    new: Trees
    redactor: Redactor
    review: Review | None  # None if the change has not been reviewed as it now stands.
    chosen: frozenset[str] | None = None  # The paths to show, if not all.
    starts_at_baseline: bool = True

    @property
    def deltas(self) -> list[Delta]:
        deltas = self.checkout.diff(self.old, self.new)
        return [delta for delta in deltas if self.chosen is None or delta.path in self.chosen]

    def pieces(self) -> Iterator[tuple[str, str]]:
        return ((path, piece.decode(errors="replace")) for path, piece in self.piece_bytes())

    def piece_bytes(self) -> Iterator[tuple[str, bytes]]:
        return self.redactor.patch_bytes(self.checkout, self.old, self.new, self.chosen)

    def changes(self) -> list[Change]:
        if self.review and self.starts_at_baseline:
            paths = {self.redactor.text(delta.path) for delta in self.deltas}  # A review's paths are redacted too.
            return [change for change in self.review.changes if change.path in paths]
        counts = patch.count(patch.stream(self.checkout, self.old, self.new))
        return self.redactor.within([Change.of(delta, counts[delta.path]) for delta in self.deltas])

    def only(self, paths: Sequence[str], folder: Path | None = None) -> "ShownChange":
        """The part under these files, folders or patterns. They start at `folder`, or else at the repository's root."""
        if not paths:
            return self
        return replace(self, chosen=frozenset(delta.path for path in paths for delta in self._under(path, folder)))

    def _under(self, given: str, folder: Path | None) -> list[Delta]:
        for path in _readings(given, folder):
            found = self._matching(path)
            if found or path == ".":
                return found
        changed = [delta.path for delta in self.deltas[:20]]
        hint = choose_from(given, changed) if changed else "the run changed nothing"
        raise InputError(f"{given} is not part of the change", hint)

    def _matching(self, path: str) -> list[Delta]:
        """The path is taken as a file or folder first, and as a pattern only if that finds nothing."""
        prefix = "" if path == "." else f"{path}/"
        found = [delta for delta in self.deltas if f"{delta.path}/".startswith(prefix)]
        if found or "*" not in path:
            return found
        matches = matcher((path, f"**/{path}"))
        return [delta for delta in self.deltas if matches(delta.path)]


def diff(record: Record, paths: Sequence[str] = (), *, since: int | None = None) -> Iterator[tuple[str, str]]:
    """Each changed path with a piece of its patch, with secrets hidden. `since` gives what is new after an attempt."""
    return current(record, since).only(paths).pieces()


def current(record: Record, since: int | None = None) -> ShownChange:
    """The change as it is now, with any later edits in its scope. No check is run for it."""
    record = record.or_winner()
    whole = _whole(record)
    if not since:
        return whole
    earlier = _as_left(_attempt(record, since))
    # Other paths may differ too, if the user has pulled or edited between the attempts.
    chosen = frozenset(delta.path for delta in (*earlier.deltas, *whole.deltas))
    return replace(whole, old=earlier.new, chosen=chosen, starts_at_baseline=False)


def _attempt(record: Record, number: int) -> Record:
    run = record.stored()
    if not run.has_executor:
        raise InputError(f"{run.name} has no attempts of its own", "leave --since out, or name the run of one task")
    for attempt in record.attempts():
        if attempt.stored().attempt == number:
            return attempt
    raise InputError(f"--since {number}: the run has no such attempt", f"give an attempt from 1 to {run.attempt}")


def _as_left(record: Record) -> ShownChange:
    """The change as it was last reviewed, or else as its executor left it. This writes nothing."""
    if review := record.review.get():
        return reviewed_change(record, review)
    run, start, end = record.stored(), record.baseline.get(), record.end.get()
    if start is None or end is None:
        raise InputError(f"the work of {run.name} was not recorded", f"review it first: aiox-review {run.name}")
    checkout = Checkout.of(run.root, start.layers)
    return ShownChange(checkout=checkout, old=start.trees, new=end.trees, redactor=Redactor.of(record), review=None)


def _whole(record: Record) -> ShownChange:
    run = observe.ended(record)
    review = record.review.get()
    if review and (run.is_batch or review_run.is_final(record, run)):
        return reviewed_change(record, review)
    if agent := callers_sandbox.sandboxed_by(run.checkout):
        if observe.is_edited_since_review(record, run):
            raise InSandboxError(agent, "so it cannot look at files that have changed since the run")
        return _as_left(record)
    if not run.has_executor:
        result = reviews.review(record)
        return reviewed_change(record.store.record(result.run.name), result.review)
    with review_run.under_review(record) as run:
        seen = assess.observed(record, run)
    if seen is None:
        raise _no_baseline(run)
    return ShownChange(
        checkout=seen.checkout,
        old=seen.baseline.trees,
        new=seen.trees,
        redactor=Redactor.of(record),
        review=review if review and review.trees == seen.trees else None,
    )


def reviewed_change(record: Record, review: Review) -> ShownChange:
    """The change as this review saw it."""
    run = record.stored()
    start = record.baseline.get()
    if start:
        checkout, old = Checkout.of(run.root, start.layers), start.trees
    elif run.is_batch:
        checkout, old = Checkout({"": Git.discover(run.checkout)}), {"": record.turn.read().base or ""}
    else:
        raise _no_baseline(run)
    return ShownChange(checkout=checkout, old=old, new=review.trees, redactor=Redactor.of(record), review=review)


def _no_baseline(run: Run) -> InputError:
    return InputError(f"{run.name} ran outside git, so it has no diff", "look at the files themselves")


def _readings(given: str, folder: Path | None) -> Iterator[str]:
    """A path may be typed as the shell completes it, or copied from a report."""
    if folder:
        place = (folder / given).parent.resolve() / Path(given).name
        roots = [each for each in (place, *place.parents) if (each / ".git").exists()]
        yield from (str(place.relative_to(root)) for root in roots)
    yield str(Path(given))


def write_html(record: Record, reviewed: Reviewed) -> Path:
    """Writes `review.html` into the run directory."""
    from aiox_delegate.verdict.reports import html_report  # Jinja and Pygments are slow to import.

    run, review = reviewed.run, reviewed.review
    record = record.store.record(run.name)
    job = _job(record)
    page = html_report.render(
        run,
        review,
        reviewed.next,
        reviewed_change(record, review).pieces() if review.changes else (),
        title=job.task.title if job else "",
        tasks=_tasks(record, reviewed) if run.is_batch else (),
    )
    return run_dir.put(run, "review.html", page)


def as_sarif(record: Record, reviewed: Reviewed) -> str:
    """The findings as SARIF 2.1.0."""
    job = _job(record.store.record(reviewed.run.name))
    changed = [change.path for change in reviewed.review.changes]
    story = job.story_path if job and job.story_path and not job.story_path.startswith("../") else None
    return for_tools.sarif(reviewed.review, story or next(iter(changed), None))


def as_markdown(record: Record, reviewed: Reviewed) -> str:
    """The review as the body of a pull request."""
    job = _job(record.store.record(reviewed.run.name))
    return markdown_report.pull_request_body(reviewed.run, reviewed.review, job.task if job else None)


def _job(record: Record) -> Job | None:
    """A batch has no one job."""
    if record.stored().is_batch:
        return None
    return Redactor.of(record).within(record.job.read())


def _tasks(record: Record, reviewed: Reviewed) -> list[GraphTask]:
    needs = record.batch.read().needs
    tasks = []
    for state in batch_branch.states(record):
        status = "left out" if state.id in reviewed.review.left_out else state.status
        tasks.append(GraphTask(state.id, status, needs.get(state.id, ()), state.reason or ""))
    return tasks
