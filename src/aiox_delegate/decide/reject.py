"""Undoing the executor's change and nothing else, with all that is undone saved under a ref."""

from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate.changes import snapshot, tree_lock, undo
from aiox_delegate.changes.observe import Observation
from aiox_delegate.decide import close_decision
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.merge import merge
from aiox_delegate.model.change import Baseline, Delta, Entry, Snapshot
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.intent import Intent
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Review, Rulings
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.stories import update_story
from aiox_delegate.verdict import assess, judge_evidence, read_change, review_run


def reject(record: Record) -> review_run.Reviewed:
    """Safe to repeat, also after a crash. The run's `saved` names the ref."""
    with tree_lock.exclusively(record) as run:
        if run.decision == "rejected":
            return close_decision.tidy(record)
        intent = tree_lock.require_undecided(record, run, "rejected")
        if run.kind == "batch":
            from aiox_delegate.batch import review_batch

            return close_decision.close(record, "rejected", saved=review_batch.save(record, run))
        if intent and not run.in_worktree:
            close_decision.keep_current_work(record, run)
        intent = intent or _intend(record, run)
        notes = (*intent.notes, *_undo(record, run, intent))
        result = record.read("review", Review)
        record.write("review", replace(result, notes=tuple(dict.fromkeys((*notes, *result.notes)))))
        if (gate := update_story.gated(run, record.read("job", Job).task)) and gate.exists():
            from aiox_delegate.stories.staged import pipeline

            pipeline.reject(gate, run=run.name)
        return close_decision.close(record, "rejected", saved=run.ref("saved") if intent.now else None)


def _intend(record: Record, run: Run) -> Intent:
    seen, earlier = assess.observed(record, run), record.get("review", Review)
    if earlier is None or (seen and earlier.trees != seen.trees):
        evidence = replace(read_change.read(record, run, seen), held_back="the run was rejected")
        review_run.conclude(record, evidence, judge_evidence.judge(evidence, Rulings()))
    if seen is None and not run.in_worktree:
        raise RepositoryError(f"{run.name} ran outside git, so there is no baseline to restore", "undo it by hand")
    intent = Intent(decision="rejected", now=seen.now if seen else None)
    if seen:
        intent = intent if run.in_worktree else _plan(seen)
        _save(seen, run)
    record.write("intent", intent)
    return intent


def _plan(seen: Observation) -> Intent:
    checkout, start, now = seen.checkout, seen.baseline.trees, seen.now.trees
    made = seen.end.trees
    back = {delta.path: delta for delta in checkout.diff(made, start) if delta.path not in seen.end.own}
    since = {delta.path: delta for delta in checkout.diff(made, now)}
    merged = merge(checkout, since.values(), back.values(), adjacent=True)
    tangled = [path for path in merged.conflicts if path in since and path not in merged.obstructed]
    entries = merged.entries | {path: back[path].new for path in tangled}
    buried = seen.standing_commits() if seen.now.states[""].head != seen.end.states[""].head else {}
    remarks: dict[str, Sequence[str]] = {
        "later edits could not be told from the executor's, and are saved with them": tangled,
        "later files are in the way of": merged.obstructed,
        "later commits stand on the executor's, so those stay and their undoing is staged": [c[:12] for c in buried],
    }
    return Intent(
        decision="rejected",
        deltas=tuple(Delta(path, None, entry) for path, entry in entries.items()),
        trees=checkout.overlay(now, entries),
        now=seen.now,
        exact=tuple(path for path, entry in entries.items() if entry == back[path].new),
        notes=tuple(f"{remark}: {some(names)}" for remark, names in remarks.items() if names),
    )


def _save(seen: Observation, run: Run) -> None:
    """One commit whose tree is the work, and whose parents keep each commit, stash and staged file that will go."""
    staged = seen.checkout.by_repository(seen.now.staged)
    for prefix, git in seen.checkout.gits.items():
        start, end, now = seen.baseline.layers[prefix].state, seen.end.states.get(prefix), seen.now.states.get(prefix)
        if (
            end is None
            or now is None
            or (prefix and (seen.now.trees[prefix], now) == (seen.baseline.trees[prefix], start))
        ):
            continue
        facts = undo.executors_facts(start, end, now)
        named = [
            fact[6:] if fact.startswith("stash ") else end.facts.get(fact)
            for fact in facts
            if fact.startswith(("ref ", "stash "))
        ]
        parents = [now.head, end.head, *(git.resolve(f"{oid}^{{commit}}") for oid in named if oid)]
        entries: dict[str, Entry | None] = {
            path: Entry(*line.split()[1:3])
            for path, line in staged[prefix].items()
            if line and path not in seen.now.guarded
        }
        if entries:
            parents.append(git.commit(git.overlay(git.empty_tree(), entries), [], "Staged by the executor"))
        git.set_refs({run.ref("saved"): git.commit(seen.now.trees[prefix], parents, f"Rejected work of {run.name}")})


def _undo(record: Record, run: Run, intent: Intent) -> list[str]:
    if run.in_worktree or intent.now is None:
        return []
    start, end, now = record.read("baseline", Baseline), record.read("end", Snapshot), intent.now
    checkout = Checkout.of(run.root, start.layers)
    snapshot.hold_conversions(checkout, start, now.states)
    entries = {delta.path: delta.new for delta in intent.deltas}
    beyond = undo.restore_unversioned(checkout, record, start, end, now)
    undo.restore_disturbed(checkout, record, start, end)
    checkout.write_out(entries, intent.trees)
    undo.restore_exactly(checkout, record, start, {path: entries[path] for path in intent.exact})
    unstaged = checkout.by_repository({path: None for path in now.staged if path in end.staged or path in entries})
    kept = {delta.path for delta in checkout.diff(start.trees, intent.trees)}
    for prefix in checkout.gits.keys() & end.states.keys():
        git, states = checkout.gits[prefix], (start.layers[prefix].state, end.states[prefix], now.states[prefix])
        facts = undo.executors_facts(*states)
        if undo.head_is_executors(*states):
            undo.rewind_head(git, *states[:2])
        beyond += undo.restore_facts(git, record, states[0], facts)
        surplus = [path for path in undo.brought_in(record, prefix, facts) if prefix + path not in kept]
        checkout.write_out(dict.fromkeys(prefix + path for path in surplus), {})
        undo.restore_index(git, record, prefix, {*unstaged[prefix], *surplus})
    return [f"could not be undone: {some(beyond, 10)}"] if beyond else []
