"""Undoing the executor's change and nothing else. All that is undone is kept first."""

from msgspec.structs import replace

from aiox_delegate.changes import ignored_data, snapshot, tree_lock, undo_index, undo_repository
from aiox_delegate.changes.observe import Observation
from aiox_delegate.changes.safekeeping import Keeper
from aiox_delegate.changes.undo_files import FileUndoer
from aiox_delegate.decide import close_decision, last_review, plan_reject
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline, Snapshot
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.intent import Intent
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Rulings
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.stories import update_story
from aiox_delegate.verdict import assess, judge_evidence, read_change, review_run, unlanded

_SPARSE_FACTS = ("info/sparse-checkout", "core.sparsecheckout")


def reject(record: Record) -> review_run.Reviewed:
    """Safe to repeat, also after a crash. The run's `saved` names the ref that holds the work."""
    with tree_lock.exclusively(record) as run:
        if run.decision == "rejected":
            return close_decision.tidy(record)
        intent = tree_lock.require_undecided(record, run, "rejected")
        if run.kind == "batch":
            from aiox_delegate.batch import review_batch  # Start-up: a run's reject does not load batches.

            last_review.make(record, lambda: review_batch.review_unchecked(record, run), {}, ())
            return close_decision.close(record, "rejected", saved=review_batch.save(run))
        if intent:
            close_decision.require_same_branch(run, intent)
        else:
            intent = _intend(record, run)
        close_decision.add_notes(record, [*intent.notes, *_undo(record, run, intent)])
        gate = update_story.gated(run, record.read("job", Job).task)
        if gate and gate.exists():
            from aiox_delegate.stories.staged import pipeline  # Start-up: few tasks have gates.

            pipeline.reject(gate, run=run.name)
        return close_decision.close(record, "rejected", saved=run.ref("saved") if intent.now else None)


def _intend(record: Record, run: Run) -> Intent:
    seen, earlier = assess.observed(record, run), last_review.earlier(record)
    if seen:
        seen.require_in_reach()
    if earlier is None or (seen and earlier.trees != seen.trees):
        trees, deltas = (seen.trees, seen.attribution.reviewed) if seen else ({}, ())
        last_review.make(record, lambda: _review(record, run, seen), trees, deltas)
    if seen is None and not run.in_worktree:
        problem = f"{run.name} ran outside git, so there is no baseline to restore"
        raise RepositoryError(problem, "undo its changes by hand")
    intent = Intent(decision="rejected", now=seen.now if seen else None)
    if seen:
        for prefix in seen.repositories:
            _save(seen, run, prefix)
    if seen and not run.in_worktree:
        branches = tuple(state.branch for state in seen.states(""))
        intent = _with_ignored_files(record, seen, replace(plan_reject.plan(record, seen), branches=branches))
    record.write("intent", intent)
    return intent


def _review(record: Record, run: Run, seen: Observation | None) -> None:
    evidence = replace(read_change.read(record, run, seen), held_back="the run was rejected")
    review_run.conclude(record, evidence, judge_evidence.judge(evidence, Rulings()))


def _with_ignored_files(record: Record, seen: Observation, intent: Intent) -> Intent:
    """An ignored source file of the change has to go too, or the next run's checks would pass on it."""
    doubts, _ = unlanded.read(record, seen, record.read("job", Job))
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
    for fact in undo_repository.executors_facts(git, start, end, now):
        kind, _, name = fact.partition(" ")
        oid = {"stash": name, "ref": end.facts.get(fact)}.get(kind)
        if oid:
            parents.append(git.resolve(f"{oid}^{{commit}}"))
    parents.append(undo_index.staged_commit(seen.checkout, prefix, seen.now))
    git.set_refs({run.ref("saved"): git.commit(seen.now.trees[prefix], parents, f"Rejected work of {run.name}")})


def _undo(record: Record, run: Run, intent: Intent) -> list[str]:
    """Gives the notes on what could not be undone."""
    if run.in_worktree or intent.now is None:
        return []
    start, end, now = intent.start or record.read("baseline", Baseline), record.read("end", Snapshot), intent.now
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
        facts = undo_repository.executors_facts(git, at_launch, at_end, now.states[prefix])
        if undo_repository.head_is_executors(at_launch, at_end, now.states[prefix]):
            undo_repository.rewind_head(keeper, git, at_launch, at_end)
        beyond += undo_repository.restore_facts(keeper, git, at_launch, at_end, facts)
        if any(fact.endswith(_SPARSE_FACTS) for fact in facts):
            edited = {delta.path for delta in checkout.diff(start.trees, intent.trees)}
            surplus += [path for path in undo_index.left_out_by_sparse_checkout(record, prefix) if path not in edited]
    keeper.write_out(checkout, dict.fromkeys(surplus), {})
    undo_index.restore(checkout, record, {*intent.unstaged, *surplus}, intent.index)
    notes: list[str] = []
    if ignored_data.altered(record) or ignored_data.removed_folders(record):
        from aiox_delegate.changes import undo_data  # Start-up: most runs alter no data.

        back, notes = undo_data.put_back(keeper, checkout, start)
        beyond = [path for path in beyond if back.isdisjoint((path, f"{path}/HEAD", f"{path}/.git/HEAD"))]
    return [*notes, f"these changes could not be undone: {some(beyond, 10)}"] if beyond else notes
