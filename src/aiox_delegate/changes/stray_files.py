"""A quick look at a running executor's tree for files outside its scope. It writes nothing, and decides nothing."""

from contextlib import suppress

from aiox_delegate.changes import file_stats, observe, snapshot
from aiox_delegate.changes.baseline import MANIFEST
from aiox_delegate.git import filters, ignore
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.errors import AioxError
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.model.untracked import never_lands
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor

_MOST_FILES = 20


def outside_scope(record: Record, run: Run) -> list[str]:
    """The first few. The tree is in motion, so a look that fails finds nothing."""
    with suppress(AioxError, OSError, ValueError):
        if baseline := record.get("baseline", Baseline):
            paths = _outside_scope(record, run, baseline)
            return Redactor.of(record).within(paths) if paths else []
    return []


def _outside_scope(record: Record, run: Run, baseline: Baseline) -> list[str]:
    scope = observe.scope_on_disk(record.read("job", Job), baseline)
    checkout = Checkout.of(run.root, baseline.layers)
    before = file_stats.load(record.folder / MANIFEST)
    now = snapshot.scan(checkout, baseline, record)
    ignored_at_launch = set(baseline.ignored)
    suspects = []
    for path in file_stats.differing(before, now):
        is_placeholder = path not in before and now[path][file_stats.SIZE] == 0  # Sandboxes mount over empty files.
        is_unseen = is_placeholder or ignore.covering(path, ignored_at_launch) or never_lands(path, now)
        if not is_unseen and scope.objection(path):
            suspects.append(path)
    ignored = ignore.matching(baseline.layers[""].ignore_rules, [path for path in suspects if path not in before])
    found: list[str] = []
    for path in sorted(set(suspects) - ignored):
        has_same_size = path in before and path in now and before[path][:2] == now[path][:2]
        if is_own(record.store.home, run.root / path) or (has_same_size and _is_restored(checkout, baseline, path)):
            continue
        found.append(path)
        if len(found) == _MOST_FILES:
            break
    return found


def _is_restored(checkout: Checkout, baseline: Baseline, path: str) -> bool:
    entry = checkout.entry(baseline.trees, path)
    return entry is not None and entry.is_file and filters.raw_ids(checkout.top, [path])[path] == entry.oid
