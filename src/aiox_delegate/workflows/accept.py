"""Landing exactly the change that was reviewed, and telling its story so."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.checklist.evidence import Observation
from aiox_delegate.formats import report
from aiox_delegate.model.change import Baseline, Entry, Snapshot
from aiox_delegate.model.errors import AioxError, RepositoryError, ReviewFailedError, ReviewOpenError, some
from aiox_delegate.model.job import Turn
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.system import commit, files
from aiox_delegate.system.checkout import Checkout
from aiox_delegate.system.git import Git
from aiox_delegate.system.own_writes import is_own, write_own
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import completion, deciding, landing, launch, observe, review
from aiox_delegate.workflows.assessment import Assessment
from aiox_delegate.workflows.completion import Member
from aiox_delegate.workflows.deciding import Intent
from aiox_delegate.workflows.review import Reviewed, Ruling


class NotAcceptedError(AioxError):
    """The review, which it carries, does not let the change land."""

    reviewed: Reviewed


class _Failing(NotAcceptedError, ReviewFailedError):
    pass


class _Open(NotAcceptedError, ReviewOpenError):
    pass


def accept(
    record: Record,
    ruling: Ruling | None = None,
    *,
    make_commit: bool = False,
    judge: str | None = None,
    rerun: bool = False,
) -> Reviewed:
    """Lands the change and updates its story. Safe to repeat, also after a crash."""
    with deciding.exclusively(record) as run:
        if run.decision == "accepted":
            if make_commit and run.commit is None:
                raise RepositoryError(f"{run.name} was accepted without --commit", "commit its files with git")
            return deciding.tidy(record)
        intent = deciding.require_undecided(record, run, "accepted")
        earlier = record.get("review", Review)
        if intent is None:
            intent = _prepare(record, run, ruling or Ruling(), make_commit, judge, rerun)
            record.write("intent", intent)
        elif intent.deltas:
            deciding.keep_current_work(record, run)
        return _finish(record, run, intent, make_commit, earlier)


def _prepare(record: Record, run: Run, ruling: Ruling, make_commit: bool, judge: str | None, rerun: bool) -> Intent:
    """Everything that can refuse, before anything changes."""
    seen = None
    if run.kind == "batch":
        from aiox_delegate.workflows import batch_review

        result = batch_review.review(record, run, ruling, judge=judge, rerun=rerun)
    else:
        result, seen = _fresh_review(record, run, ruling, judge, rerun)
    if result.verdict != "pass":
        refusal = _refusal(run, result)
        refusal.reviewed = review.described(record, run, result)
        raise refusal
    members = completion.members(record, run, result)
    at = files.now()
    completion.require_possible(members, at)
    intent = Intent(decision="accepted", at=at)
    if run.kind == "batch" or (run.in_worktree and seen):
        intent, dirty = _merged(record, run, seen, result, members, intent)
        committed = {delta.path: delta.new for delta in intent.deltas}
    elif seen:
        dirty, committed = list(seen.baseline.dirty), _to_commit(seen)
    else:
        dirty, committed = [], {}
    if make_commit:
        _require_committable(record, run, committed, dirty, members, seen)
    review.keep(record, result)
    return replace(intent, committed=committed)


def _fresh_review(
    record: Record, run: Run, ruling: Ruling, judge: str | None, rerun: bool
) -> tuple[Review, Observation | None]:
    earlier = record.get("review", Review)
    with Assessment(record, run, rerun=rerun) as assessment:
        _require_unchanged(run, assessment.seen, earlier)
        plain = review.assess(assessment, Ruling(), judge)
        review.conclude(assessment, plain)
        result = review.assess(assessment, ruling, judge)
        _require_unchanged(run, assessment.seen, earlier or plain)
        return result, assessment.seen


def _require_unchanged(run: Run, seen: Observation | None, earlier: Review | None) -> None:
    if seen and earlier and earlier.trees and earlier.trees != seen.trees:
        changed = some(delta.path for delta in seen.checkout.diff(earlier.trees, seen.trees))
        raise RepositoryError(f"changed since the review: {changed}", f"review it again: aiox-review {run.name}")
    if seen and seen.now.states[""].branch not in (seen.end.states[""].branch, seen.baseline.layers[""].state.branch):
        raise RepositoryError("the branch was switched since the run ended", "switch back, then accept")


def _refusal(run: Run, result: Review) -> NotAcceptedError:
    if result.verdict == "fail":
        hint = f"run `aiox-delegate iterate {run.name}`, or override it with --waive PATH|ITEM --reason TEXT"
        return _Failing(f"not accepted: {', '.join(result.ids('fail'))} failed", hint)
    hint = f"read {run.run_dir / 'diff.patch'}, then settle them with --attest all"
    return _Open(f"not accepted: {', '.join(result.ids('open'))} still open", hint)


def _to_commit(seen: Observation) -> dict[str, Entry | None]:
    """The change, and any path that the executor staged or committed in another form than was reviewed."""
    elsewhere = {*seen.end.staged, *(path for paths in seen.standing_commits().values() for path in paths)}
    entries = {delta.path: delta.new for delta in seen.attribution.reviewed}
    others = elsewhere.difference(entries, seen.baseline.dirty, (delta.path for delta in seen.attribution.users))
    return entries | {path: seen.checkout.entry(seen.trees, path) for path in others if path in seen.now.staged}


def _merged(
    record: Record, run: Run, seen: Observation | None, result: Review, members: Sequence[Member], intent: Intent
) -> tuple[Intent, list[str]]:
    store = record.store
    occupant = store.occupant(run.checkout)
    if occupant and occupant.is_live():
        launch.require_vacant(store, run.checkout)
    surveyed = observe.survey(store, run, Git.discover(run.checkout))
    checkout, base = surveyed.checkout, record.read("turn", Turn).base or ""
    work = seen.attribution.reviewed if seen else checkout.diff({"": base}, result.trees)
    target = surveyed.trees()
    planned = landing.plan(seen.checkout if seen else checkout, base, work, {"": target[""]})
    # A file that git ignores here is in no tree, and would be overwritten unseen.
    in_the_way = [
        each.path for each in planned.deltas if each.old is None and _is_taken(run.checkout, each.path, planned)
    ]
    landed = [member for member in members if member.landed]
    exempt = {path for member in members for path in member.job.guarded_files}
    moved = [path for path in planned.moved if path not in exempt and not is_own(store.home, run.checkout / path)]
    problems = list(planned.conflicts)
    if moved and landed and not problems and not in_the_way:
        checks = [check for member in landed for check in member.passing_checks]
        problems = landing.failing_checks(record, run, landed[0].job, checks, checkout, planned.trees, run.checkout)
        current = observe.survey(store, run, checkout.top).trees()
        if {each.path for each in planned.deltas} & {each.path for each in checkout.diff(target, current)}:
            raise RepositoryError("your tree changed while the merged result was checked", "accept again")
    again = (
        f"redo it on the new base: aiox-delegate iterate {run.name}" if seen else "mend your tree, then accept again"
    )
    if problems:
        record.write("integration", problems)
        if planned.conflicts:
            raise RepositoryError(
                f"nothing was changed: {some(f'{each.path} {each.message}' for each in problems)}", again
            )
        raise ReviewFailedError(f"not accepted: {report.describe(problems[0])}: {problems[0].detail[-600:]}", again)
    if in_the_way:
        raise RepositoryError(f"ignored files are in the way: {some(in_the_way)}", "move them, then accept again")
    checkout.pin(run.ref("merged"), planned.trees)
    return replace(intent, deltas=planned.deltas, trees=planned.trees), surveyed.dirty


def _is_taken(root: Path, path: str, planned: landing.Landing) -> bool:
    if not os.path.lexists(root / path):
        return False
    removed = {root / delta.path for delta in planned.deltas if delta.new is None}
    is_folder = (root / path).is_dir() and not (root / path).is_symlink()
    return not is_folder or any(not file.is_dir() and file not in removed for file in (root / path).rglob("*"))


def _require_committable(
    record: Record,
    run: Run,
    entries: dict[str, Entry | None],
    dirty: list[str],
    members: Sequence[Member],
    seen: Observation | None,
) -> None:
    git = Git.discover(run.checkout)
    commit.require_possible(git)
    if nested := [path for path in entries if seen and seen.checkout.owner(path)]:
        raise RepositoryError(f"--commit cannot reach into a submodule: {some(nested)}", "accept, then commit there")
    stories = {
        member.job.story_path
        for member in members
        if member.job.story_path and not member.job.story_path.startswith("../")
    }
    edited = [path for path in sorted(stories) if _has_users_edits(record, run, git, path)]
    if mixed := [*(path for path in dirty if path in entries), *edited]:
        raise RepositoryError(f"these also hold uncommitted work of yours: {some(mixed)}", "accept without --commit")


def _has_users_edits(record: Record, run: Run, git: Git, story: str) -> bool:
    """A story that git does not have yet is committed whole."""
    tracked = git.succeeds("cat-file", "-e", f"HEAD:{story}")
    modified = tracked and git("status", "--porcelain", "--", f":(literal){story}")
    return bool(modified) and not is_own(record.store.home, run.checkout / story)


def _finish(record: Record, run: Run, intent: Intent, make_commit: bool, earlier: Review | None) -> Reviewed:
    result = record.read("review", Review)
    members = completion.members(record, run, result)
    before = {member.run.story: member.run.story.read_bytes() for member in members if member.run.story and make_commit}
    if intent.deltas:
        _checkout(run).write_out({delta.path: delta.new for delta in intent.deltas}, intent.trees)
    written = completion.write(members, intent.at)
    made = None
    if make_commit:
        git = Git.discover(run.checkout)
        inside = [str(path.relative_to(run.checkout)) for path in written if path.is_relative_to(run.checkout)]
        try:
            made, by_hooks = commit.commit(git, intent.committed, commit.unignored(git, inside), _message(run, members))
        except RepositoryError:
            _take_back(record, run, intent, {} if any(member.gate for member in members) else before, earlier)
            raise
        if by_hooks:
            record.write(
                "review", replace(result, notes=(f"your hooks changed the commit in {some(by_hooks)}", *result.notes))
            )
    elif not run.in_worktree and (end := record.get("end", Snapshot)):
        _align_index(record, run, end, intent)
    return deciding.close(record, "accepted", commit=made)


def _checkout(run: Run) -> Checkout:
    return Checkout({"": Git.discover(run.checkout)})


def _align_index(record: Record, run: Run, end: Snapshot, intent: Intent) -> None:
    """The user's next commit must not take something that the executor staged and the review never saw."""
    start = record.read("baseline", Baseline)
    checkout = Checkout.of(run.root, start.layers)
    staged = {path: entry for path, entry in intent.committed.items() if path in end.staged and path not in start.dirty}
    for prefix, entries in checkout.by_repository(staged).items():
        checkout.gits[prefix].set_entries(entries, None, len(end.trees[""]))


def _take_back(record: Record, run: Run, intent: Intent, stories: dict[Path, bytes], earlier: Review | None) -> None:
    """A hook refused the commit, so nothing is accepted."""
    if intent.deltas:
        checkout = _checkout(run)
        checkout.write_out(
            {delta.path: delta.old for delta in intent.deltas}, checkout.without(intent.trees, intent.deltas)
        )
    for path, text in stories.items():
        write_own(path, text)
    if earlier:
        review.keep(record, earlier)
    record.discard("intent")


def _message(run: Run, members: Sequence[Member]) -> str:
    def titles() -> Iterator[str]:
        for task in (member.job.task for member in members if member.landed):
            yield " ".join(f"{task.title}{f' [{task.id}]' if task.id else ''}".split())

    listed = list(titles())
    subject = (
        listed[0] if len(listed) == 1 else f"{len(listed)} tasks\n\n" + "\n".join(f"- {title}" for title in listed)
    )
    return f"feat: {subject}\n\nDelegated-Run: {run.name}"
