"""The user's tree with the executor's work taken out. Their own edits stay, also those made between two attempts."""

from msgspec import Struct

from aiox_delegate.changes.observe import TOUCH_UPS, Observation
from aiox_delegate.git.merge import merge
from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.model.run import ref_folder
from aiox_delegate.store.records import Record


class Reversal(Struct, frozen=True, kw_only=True):
    back: dict[str, Delta]  # From the executor's result to the tree without it.
    entries: dict[str, Entry | None]  # These are to be laid over the tree as it is now.
    exact: tuple[str, ...]  # The paths that then are as at the baseline.
    tangled: tuple[str, ...]  # The user's edits to these cannot be told from the executor's, and go with them.
    obstructed: tuple[str, ...]


def plan(seen: Observation) -> Reversal:
    checkout, result = seen.checkout, seen.end.trees
    earlier, outdated = _earlier_touch_ups(seen)
    target = checkout.overlay(seen.baseline.trees, earlier)
    back = {delta.path: delta for delta in checkout.diff(result, target) if delta.path not in seen.end.own}
    since = {delta.path: delta for delta in checkout.diff(result, seen.now.trees)}
    merged = merge(checkout, since.values(), back.values(), adjacent=True)
    tangled = [path for path in merged.conflicts if path in since and path not in merged.obstructed]
    entries = merged.entries | {path: back[path].new for path in tangled}
    return Reversal(
        back=back,
        entries=entries,
        exact=tuple(path for path, entry in entries.items() if entry == back[path].new and path not in earlier),
        tangled=(*tangled, *outdated),
        obstructed=merged.obstructed,
    )


def _earlier_touch_ups(seen: Observation) -> tuple[dict[str, Entry | None], list[str]]:
    """Those that can be laid over the baseline, and the paths of those that a pull has made unfit for it."""
    at_baseline = {delta.path: delta.old for delta in seen.attribution.reviewed}
    fitting, outdated = {}, []
    for delta in seen.earlier_touch_ups:
        if delta.path not in at_baseline:  # A later attempt has undone the edit.
            at_baseline[delta.path] = seen.checkout.entry(seen.baseline.trees, delta.path)
        if at_baseline[delta.path] == delta.old:
            fitting[delta.path] = delta.new
        else:
            outdated.append(delta.path)
    return fitting, outdated


def carry_touch_ups(seen: Observation, new: Record) -> None:
    """The next attempt starts on top of the user's edits, and would otherwise be taken for their author."""
    edited = seen.attribution.later.union(delta.path for delta in seen.earlier_touch_ups)
    if not edited:
        return
    checkout = seen.checkout
    without_executor = checkout.overlay(seen.now.trees, plan(seen).entries)
    touch_ups = checkout.diff(seen.baseline.trees, without_executor)
    checkout.pin(f"{ref_folder(new.name)}touch-ups", without_executor)
    new.write(TOUCH_UPS, [delta for delta in touch_ups if delta.path in edited])
