"""Taking a run's work over a wait, or into its next attempt: in the same tree, from a checkpoint or onto a new base.

Every attempt is judged against the first one's baseline, with what the user has done since folded in.
"""

import time
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from aiox_delegate.model.change import Baseline, Delta, Layer, RepoState, Trees
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run, ref_folder
from aiox_delegate.providers import prompts
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import files
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git import filters, ignore, repo_state, user_index
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.merge import merge
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.processes import Cancelled, Supervision
from aiox_delegate.tree import file_stats, ignored_data, observe, snapshot, undo, worktree
from aiox_delegate.tree.baseline import keep_git_files, listing_path
from aiox_delegate.tree.observe import Observation
from aiox_delegate.tree.protected_files import is_protected
from aiox_delegate.tree.safekeeping import Keeper
from aiox_delegate.tree.undo import FileUndoer
from aiox_delegate.verdict import merging

Checkpoint = tuple[Trees, Trees]  # An attempt's reviewed trees, without the executor's work and with it.
_MOST_QUOTED_BYTES = 30_000


def find_checkpoint(record: Record, run: Run, number: int) -> Checkpoint:
    """Attempt 0 is the baseline itself."""
    for each in record.attempts():
        start, result = each.baseline.get(), each.review.get()
        if start and result and number in (0, each.stored().attempt):
            return (_without_executor(each, start), result.trees) if number else (start.trees, start.trees)
    problem = f"--from {number}: the run has no such attempt to go back to"
    raise InputError(problem, f"give an attempt from 1 to {run.attempt}, or 0 to start afresh")


def _without_executor(attempt: Record, start: Baseline) -> Trees:
    """The attempt's baseline with the user's touch-ups. Its successor has noted all that it was reviewed with."""
    run = attempt.stored()
    noted_by = attempt.store.record(run.next) if run.next else attempt
    touch_ups = noted_by.touch_ups.get()
    if not touch_ups:
        return start.trees
    return Checkout.of(run.root, start.layers).overlay(start.trees, {delta.path: delta.new for delta in touch_ups})


def over_a_wait(record: Record, run: Run, job: Job, wait: Callable[[], object]) -> None:
    """No executor works during `wait`, so what changes meanwhile is the user's, as it is between two attempts."""
    before = observe.record_end(record, run, is_pause=True)
    wait()
    if seen := before and observe.observe(record, run, job, end=before):
        if seen.obstacle:  # The user has left the branch, say. The work ends as it stood before the wait.
            record.end.write(before)
            raise Cancelled if Supervision.cancelled else seen.obstacle
        if seen.now != before:
            keep_safe(run, seen)
            in_same_tree(record, record, run, job, seen, None)
    record.paused.discard()


def keep_safe(run: Run, seen: Observation) -> None:
    """Pins the tree as the attempt left it. The name holds the tree's id, so that a second try replaces nothing."""
    seen.require_in_reach()
    seen.checkout.pin(run.ref(f"left-{seen.now.trees[''][:12]}"), seen.now.trees)


def in_same_tree(record: Record, new: Record, run: Run, job: Job, seen: Observation, back: Checkpoint | None) -> Trees:
    """Gives `new` the first baseline, and returns the trees that it starts from."""
    keeper = Keeper(record, "iterate")
    if not run.in_worktree:
        undo.carry_touch_ups(seen, new)
    rolled_back = _roll_back(keeper, seen, back) if back else set()
    _uncommit(keeper, seen)
    now = snapshot.take(seen.checkout, record.baseline.read(), record)
    attribution = observe.attributed(seen.checkout, job, seen.baseline, seen.end, now)
    # What a checkpoint brings back is the executor's work, although this attempt did not leave it so.
    theirs = [delta for delta in attribution.users if delta.path not in rolled_back]
    work = rolled_back.union(delta.path for delta in attribution.reviewed)
    _carry_over(seen, record, new, work, [*theirs, *attribution.own])
    return now.trees


def _roll_back(keeper: Keeper, seen: Observation, back: Checkpoint) -> set[str]:
    """Swaps the executor's work for that checkpoint's, and leaves the user's edits. Gives the paths that this took."""
    checkout, work, undoing = seen.checkout, seen.checkout.diff(*back), undo.plan_reversal(seen)
    undone = undoing.entries | {path: undoing.back[path].new for path in undoing.obstructed}
    without_executor = checkout.overlay(seen.now.trees, undone)
    merged = merge(checkout, checkout.diff(back[0], without_executor), work, adjacent=True)
    redone = merged.entries | {delta.path: delta.new for delta in work if delta.path in merged.conflicts}
    entries = undone | redone
    files = FileUndoer(keeper, checkout, seen.baseline)
    files.write_out(entries, checkout.overlay(seen.now.trees, entries), exact=set(undoing.exact) - redone.keys())
    return set(entries)


def roll_back_ignored(record: Record, new: Record, seen: Observation, number: int) -> tuple[str, ...]:
    """Puts back the protected files and the data that later attempts altered. Gives notes on what had to stay."""
    keeper = Keeper(record, "iterate")
    ends = [each.end.get() for each in record.attempts() if each.stored().attempt == number]
    at_checkpoint = ends[0].guarded if ends and ends[0] else {}
    guarded = {path: state for path, state in seen.end.guarded.items() if at_checkpoint.get(path) != state}
    undone = replace(seen.end, guarded=guarded, opaque={})
    FileUndoer(keeper, seen.checkout, seen.baseline).restore_unversioned(undone, seen.now)
    back, notes = ignored_data.put_back(keeper, seen.checkout, seen.baseline, after=number)
    ignored_data.note_brought_back(new, back)
    return tuple(notes)


def _uncommit(keeper: Keeper, seen: Observation) -> None:
    """The executor's commits, and what it staged, are kept under refs and become plain edits."""
    checkout = seen.checkout
    staged = checkout.by_repository({path: path for path in seen.end.staged if path in seen.now.staged})
    unstaged: list[str] = []
    heads = {}
    for prefix in seen.repositories:
        git = checkout.gits[prefix]
        start, end, now = seen.states(prefix)
        if undo.head_is_executors(start, end, now):
            undo.rewind_head(keeper, git, start, end)
        elif now.head != start.head:
            continue  # The user has built on it.
        heads[prefix] = start.head
        unstaged += staged[prefix].values()
    undo.keep_staged(keeper, checkout, seen.now, set(unstaged))
    committed = undo.committed_since_launch(checkout, keeper.record, heads)
    undo.restore_index(checkout, keeper.record, unstaged, committed)


def onto_new_base(record: Record, run: Run, turn: Turn, seen: Observation, back: Checkpoint | None) -> tuple[Turn, str]:
    """The worktree will start again from where its target now stands, with the work that still fits laid on top."""
    git = Git.discover(run.checkout)
    _keep_before_reset(Keeper(record, "iterate"), run, seen)
    if run.batch and turn.base and not record.merge_failures.exists():
        base = turn.base  # Only its worktree is gone. The batch's branch may hold this very work, until it is redone.
    elif run.batch:
        base = worktree.branch_head(git, run.batch)
    else:
        base = worktree.starting_commit(record.store, run, git, uncommitted=True)
    work = seen.checkout.diff(*back) if back else seen.attribution.reviewed
    planned = merging.plan_merge(seen.checkout, turn.base or base, work, merging.trees_of(git, base))
    carry = planned.trees[""]
    git.set_refs({run.ref("new-base"): base, run.ref("carried"): carry})
    moved = "The tree has moved to a newer base, which holds other people's changes. Keep those."
    note = "" if base == turn.base else moved
    conflicts = {finding.path for finding in planned.conflicts}
    if conflicts:
        note += " Your change to the conflicting files was taken out. Make it again on the new base:\n\n"
        note += _quoted(record, seen, [delta for delta in work if delta.path in conflicts])
    stamp = turn.checkout_stamp and worktree.checkout_stamp(record.store, git)
    return replace(turn, base=base, carry=carry, started_from={"": carry}, checkout_stamp=stamp), note


def _keep_before_reset(keeper: Keeper, run: Run, seen: Observation) -> None:
    """The executor's work is under a ref, but later edits are not its work, and a filter may have left some out."""
    later = [delta.path for delta in seen.checkout.diff(seen.end.trees, seen.now.trees)]
    work = [delta.path for delta in seen.attribution.reviewed if (run.root / delta.path).is_file()]
    keeper.keep(run.root / path for path in (*later, *filters.without_a_blob(seen.checkout.top, work)))
    head = seen.now.states[""].head
    if head and head != seen.end.states[""].head:
        keeper.pin(seen.checkout.top, head)


def _quoted(record: Record, seen: Observation, deltas: Sequence[Delta]) -> str:
    start = seen.baseline.trees
    end = seen.checkout.overlay(start, {each.path: each.new for each in deltas})
    text, _ = Redactor.of(record).excerpt(seen.checkout, start, end, _MOST_QUOTED_BYTES)
    return prompts.fenced(text)


def _carry_over(seen: Observation, old: Record, new: Record, work: Collection[str], theirs: Sequence[Delta]) -> None:
    """`work` are the paths that stay the executor's, and `theirs` the user's edits, which must not become so."""
    checkout, baseline = seen.checkout, seen.baseline
    executors = {*work, *seen.end.guarded, *seen.end.opaque}
    their_paths = {delta.path for delta in theirs}

    started_ns = time.time_ns()
    before = file_stats.load(old.manifest)
    scanned = snapshot.scan(checkout, baseline, new)
    manifest = {path: info for path, info in scanned.items() if path not in executors}
    manifest |= {path: before[path] for path in executors if path in before}
    users_files = file_stats.differing(before, manifest) - executors

    if new is not old:
        for copy in old.launch_copies.folder.glob("[0-9a-f]*"):
            new.launch_copies.take_in(copy, copy.name)
    appeared = [path for path in users_files if is_protected(path, baseline.protected, manifest)]
    private = {*baseline.kept, *ignore.matching(baseline.layers[""].ignore_rules, appeared)} - executors
    rewritten = users_files.intersection(baseline.verbatim)

    def fresh_copies(paths: Collection[str]) -> dict[str, str]:
        return {path: new.launch_copies.keep(checkout.root / path) for path in paths}

    trees = checkout.overlay(baseline.trees, {delta.path: delta.new for delta in theirs})
    carried = replace(
        baseline,
        layers=_layers(seen, trees, new),
        dirty=tuple({*baseline.dirty, *their_paths}),
        recheck=tuple({*file_stats.too_fresh(scanned, started_ns), *executors, *their_paths}),
        kept=baseline.kept | fresh_copies(private),
        verbatim={path: name for path, name in (baseline.verbatim | fresh_copies(rewritten)).items() if name},
        story_digest=_story_digest(seen),
    )
    checkout.pin(f"{ref_folder(new.name)}baseline", trees)
    file_stats.save(manifest, new.manifest)
    new.baseline.write(carried)


def _layers(seen: Observation, trees: Trees, new: Record) -> dict[str, Layer]:
    layers = {}
    for prefix, git in seen.checkout.gits.items():
        layer = seen.baseline.layers[prefix]
        state = _state(git, layer.state, seen.end.states.get(prefix, layer.state))
        layers[prefix] = replace(layer, tree=trees[prefix], state=state, index_stamp=user_index.stamp(git))
        write_atomic(listing_path(new, prefix), git(*user_index.COMMAND), 0o600)
        keep_git_files(git.common_dir, state, new)
    return layers


def _state(git: Git, start: RepoState, end: RepoState) -> RepoState:
    """The repository as it is now, but for what the executor changed, which stays on its account."""
    now = repo_state.start_reading(git, start)()
    disputed = {fact for fact in start.facts | end.facts if start.facts.get(fact) != end.facts.get(fact)}
    disputed.discard(f"ref {now.branch}")
    facts = {fact: value for fact, value in now.facts.items() if fact not in disputed}
    facts |= {fact: start.facts[fact] for fact in disputed if fact in start.facts}
    return replace(now, facts=facts, conversion=start.conversion)


def _story_digest(seen: Observation) -> str:
    """The user may have edited the story since, but an edit of the executor's must go on showing."""
    baseline = seen.baseline
    if baseline.story and seen.end.story_digest == baseline.story_digest:
        return files.digest(baseline.story)
    return baseline.story_digest
