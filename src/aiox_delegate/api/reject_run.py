"""Undoing the executor's change and nothing else. All that is undone is kept first.

A reject is planned and saved as an intent before anything changes. It goes ahead even if no last review can be made.
"""

from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from aiox_delegate.api import decision
from aiox_delegate.batch import review_batch
from aiox_delegate.model.change import Delta, Entry, Intent, Trees
from aiox_delegate.model.errors import InputError, RepositoryError, StillRunningError, described, some
from aiox_delegate.model.review import STANDARD_ITEMS, Change, Item, Review, Rulings
from aiox_delegate.model.run import Run
from aiox_delegate.run import reserve_run
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.merge import merge
from aiox_delegate.tasks import update_story
from aiox_delegate.tasks.gates import pipeline
from aiox_delegate.tree import ignored_data, observe, snapshot, undo
from aiox_delegate.tree.observe import Observation
from aiox_delegate.tree.safekeeping import Keeper
from aiox_delegate.tree.undo import FileUndoer
from aiox_delegate.verdict import assess, conclude, read_change, review_run, unlanded

_SPARSE_FACTS = ("info/sparse-checkout", "core.sparsecheckout")

Entries = dict[str, Entry | None]


def reject(record: Record) -> review_run.Reviewed:
    """Safe to repeat, also after a crash. The run's `saved` names the ref that holds the work."""
    with observe.exclusively(record) as run:
        if run.decision == "rejected":
            return decision.tidy(record)
        intent = observe.require_undecided(record, run, "rejected")
        if run.is_batch:
            _last_review(record, lambda: review_batch.review_unchecked(record, run), {}, ())
            return decision.close(record, "rejected", saved=review_batch.save(run))
        if intent:
            decision.require_same_branch(run, intent)
        else:
            intent = _intend(record, run)
        decision.add_notes(record, [*intent.notes, *_undo(record, run, intent)])
        job = record.job.read()
        reserve_run.tell_story_of_reject(run, job)
        gate = update_story.gated(run, job.task)
        if gate and gate.exists():
            pipeline.reject(gate, run=run.name)
        return decision.close(record, "rejected", saved=run.ref("saved") if intent.now else None)


def _intend(record: Record, run: Run) -> Intent:
    seen, earlier = assess.observed(record, run), _earlier_review(record)
    if seen:
        seen.require_in_reach()
    if earlier is None or (seen and earlier.trees != seen.trees):
        trees, deltas = (seen.trees, seen.attribution.reviewed) if seen else ({}, ())
        _last_review(record, lambda: _review(record, run, seen), trees, deltas)
    if seen is None and not run.in_worktree:
        problem = f"{run.name} ran outside git, so there is no baseline to restore"
        raise RepositoryError(problem, "undo its changes by hand")
    intent = Intent(decision="rejected", now=seen.now if seen else None)
    if seen:
        for prefix in seen.repositories:
            _save(seen, run, prefix)
    if seen and not run.in_worktree:
        branches = tuple(state.branch for state in seen.states(""))
        intent = _with_ignored_files(record, seen, replace(_plan_reject(record, seen), branches=branches))
    record.intent.write(intent)
    return intent


def _plan_reject(record: Record, seen: Observation) -> Intent:
    checkout, undoing = seen.checkout, undo.plan_reversal(seen)
    entries = undoing.entries
    heads = _heads_afterwards(seen)
    committed = undo.committed_since_launch(checkout, record, heads)
    in_head = _reversed_in_head(seen, heads, [delta for path, delta in undoing.back.items() if path in committed])
    staged = [path for path, entry in in_head.items() if entry != committed[path]]
    unstaged = {path for path in seen.now.staged if path in seen.end.staged or path in entries}
    entangled = {*undoing.tangled, *seen.entangled}
    remarks: dict[str, Collection[str]] = {
        "later edits to these files could not be told from the executor's, and are kept with them": entangled,
        "files that were added later are in the way, so these were not put back": undoing.obstructed,
        "the executor's work is in commits that stay on the branch, so its reversal is staged for you": staged,
    }
    return Intent(
        decision="rejected",
        deltas=tuple(Delta(path, None, entry) for path, entry in entries.items()),
        trees=checkout.overlay(seen.now.trees, entries),
        now=seen.now,
        start=seen.baseline,
        unstaged=tuple(unstaged),
        index={path: in_head.get(path, committed[path]) for path in unstaged if path in committed},
        exact=undoing.exact,
        notes=tuple(f"{remark}: {some(sorted(names))}" for remark, names in remarks.items() if names),
    )


def _heads_afterwards(seen: Observation) -> dict[str, str | None]:
    heads = {}
    for prefix in seen.repositories:
        start, end, now = seen.states(prefix)
        heads[prefix] = start.head if undo.head_is_executors(start, end, now) else now.head
    return heads


def _reversed_in_head(seen: Observation, heads: dict[str, str | None], back: list[Delta]) -> Entries:
    """HEAD's files without the executor's work, for those that commits have changed since the launch."""
    if not back:
        return {}
    committed = seen.checkout.diff(seen.end.trees, {prefix: head for prefix, head in heads.items() if head})
    return merge(seen.checkout, committed, back, adjacent=True).entries


def _with_ignored_files(record: Record, seen: Observation, intent: Intent) -> Intent:
    """An ignored source file of the change has to go too, or the next run's checks would pass on it."""
    doubts, _ = unlanded.read(record, seen, record.job.read())
    sources = tuple(doubt.path for doubt in doubts if doubt.rule == unlanded.ADDED_RULE and doubt.path)
    notes = (*intent.notes, *unlanded.left_behind(record, seen, sources))
    return replace(intent, ignored_sources=sources, notes=notes)


def _save(seen: Observation, run: Run, prefix: str) -> None:
    """One commit whose tree is the work, and whose parents keep each commit, stash and staged file that will go."""
    git = seen.checkout.gits[prefix]
    start, end, now = seen.states(prefix)
    if prefix and now == start and seen.now.trees[prefix] == seen.baseline.trees[prefix]:
        return
    parents = [now.head, end.head]
    for fact in undo.executors_facts(git, start, end, now):
        kind, _, name = fact.partition(" ")
        oid = {"stash": name, "ref": end.facts.get(fact)}.get(kind)
        if oid:
            parents.append(git.resolve(f"{oid}^{{commit}}"))
    parents.append(undo.staged_commit(seen.checkout, prefix, seen.now))
    git.set_refs({run.ref("saved"): git.commit(seen.now.trees[prefix], parents, f"Rejected work of {run.name}")})


def _undo(record: Record, run: Run, intent: Intent) -> list[str]:
    """Gives the notes on what could not be undone."""
    if run.in_worktree or intent.now is None:
        return []
    start, end, now = intent.start or record.baseline.read(), record.end.read(), intent.now
    checkout = Checkout.of(run.root, start.layers)
    snapshot.hold_conversions(checkout, start, now.states)
    keeper = Keeper(record, "reject")

    files = FileUndoer(keeper, checkout, start)
    beyond = files.restore_unversioned(end, now)
    files.restore_disturbed(end)
    files.write_out({delta.path: delta.new for delta in intent.deltas}, intent.trees, intent.exact)
    keeper.write_out(checkout, dict.fromkeys(intent.ignored_sources), {})

    surplus = []
    for prefix in checkout.gits.keys() & end.states.keys():
        git, at_launch, at_end = checkout.gits[prefix], start.layers[prefix].state, end.states[prefix]
        facts = undo.executors_facts(git, at_launch, at_end, now.states[prefix])
        if undo.head_is_executors(at_launch, at_end, now.states[prefix]):
            undo.rewind_head(keeper, git, at_launch, at_end)
        beyond += undo.restore_facts(keeper, git, at_launch, at_end, facts)
        if any(fact.endswith(_SPARSE_FACTS) for fact in facts):
            edited = {delta.path for delta in checkout.diff(start.trees, intent.trees)}
            surplus += [path for path in undo.left_out_by_sparse_checkout(record, prefix) if path not in edited]
    keeper.write_out(checkout, dict.fromkeys(surplus), {})
    undo.restore_index(checkout, record, {*intent.unstaged, *surplus}, intent.index)
    notes: list[str] = []
    if ignored_data.altered(record) or ignored_data.removed_folders(record):
        back, notes = ignored_data.put_back(keeper, checkout, start)
        beyond = [path for path in beyond if back.isdisjoint((path, f"{path}/HEAD", f"{path}/.git/HEAD"))]
    return [*notes, f"these changes could not be undone: {some(beyond, 10)}"] if beyond else notes


def _earlier_review(record: Record) -> Review | None:
    """A damaged review counts as none."""
    try:
        return record.review.get()
    except InputError:
        return None


def _last_review(record: Record, review: Callable[[], object], trees: Trees, deltas: Iterable[Delta]) -> None:
    """`review` makes and stores the real review. If it fails, a blank one stands in for it."""
    changes = tuple(Change.of(delta, (0, 0)) for delta in deltas)
    if trees:  # If the review kills this process, the next try skips it.
        _store_blank(record, trees, changes, "it was cut short")
    try:
        review()
    except StillRunningError:
        raise
    except Exception as error:
        _store_blank(record, trees, changes, described(error))


def _review(record: Record, run: Run, seen: Observation | None) -> None:
    evidence = replace(read_change.read(record, run, seen), held_back="the run was rejected")
    review_run.conclude(record, evidence, conclude.review_of(evidence, Rulings()))


def _store_blank(record: Record, trees: Trees, changes: tuple[Change, ...], cause: str) -> None:
    blank = Review(
        verdict="needs-review",
        run=record.name,
        trees=trees,
        changes=changes,
        checklist=tuple(Item(name, "open", "not reviewed") for name in STANDARD_ITEMS),
        criteria=(),
        checks=(),
        findings=(),
        notes=(f"the review could not be made: {cause}",),
    )
    record.review.write(Redactor.of(record).within(blank))
