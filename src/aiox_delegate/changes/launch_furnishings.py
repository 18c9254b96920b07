"""The furnishings of a run's checks: those of its first launch, and the dependencies installed since."""

import time
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.changes import data_files, file_stats, furnishings, ignored_data
from aiox_delegate.changes.baseline import MANIFEST
from aiox_delegate.changes.furnishings import Furnishings
from aiox_delegate.changes.working_state import Survey
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Baseline, IgnoredChanges, Snapshot
from aiox_delegate.model.installed import is_tool_output
from aiox_delegate.store.records import Record

_DOCUMENT = "furnishings"
LENT = "lent"  # The ignored entries of the checkout that the checks of a worktree are given.
_LARGEST_LENT_COPY = 1 << 20


def of_run(record: Record, checkout: Checkout, since: IgnoredChanges) -> Furnishings:
    baseline = record.read("baseline", Baseline)
    launched = at_launch(record, checkout)
    added = [folder for folder in since.dependencies if not folder.startswith(launched.dependencies)]
    # The user may have added a protected file, such as `.env`, between two attempts.
    protected = [path for path in baseline.kept if "/.aiox/" not in f"/{path}" and not path.startswith(launched.bulky)]
    copied = set(launched.files)
    versions = ignored_data.launch_versions(record)
    own = (*copied, *launched.bulky)
    checkout_root = record.stored().checkout
    lent = {
        entry: checkout_root / entry for entry in record.attempts()[0].get(LENT, list[str]) or () if entry not in own
    }
    lent_files = [entry for entry in lent if _is_small_file(lent[entry])]
    return replace(
        launched,
        lent=lent,
        bulky=(*launched.bulky, *(entry for entry in lent if entry not in lent_files)),
        built_until=int(time.time()) if since.touches_launch_files else launched.built_until,
        stamp=launched.stamp + ascii([data_files.stat_of(checkout_root, path) for path in lent_files]),
        originals={path: copy for path, copy in versions.items() if copy and path in copied},
        dependencies=(*launched.dependencies, *furnishings.untracked_only(added, checkout, baseline.trees)),
        withheld=tuple(path for path in since.added if path.startswith(launched.bulky)),
        files=tuple(dict.fromkeys((*launched.files, *protected, *lent_files))),
    )


def _is_small_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _LARGEST_LENT_COPY


def are_untouched(record: Record, extras: Furnishings) -> bool:
    """Whether packages and ignored files are still as they were at launch, even while an executor works."""
    root, folders = record.stored().root, extras.dependencies
    try:
        launched = file_stats.load(record.folder / MANIFEST)
    except OSError:
        return True
    now: file_stats.Manifest = {}
    for folder in folders:
        now |= {folder + path: info for path, info in file_stats.scan(root / folder, record.store.runs, None).items()}
    paths = {path for path in (*launched, *now) if path.startswith(folders) and not is_tool_output(path)}
    for path in extras.files:
        if path not in extras.lent and not path.endswith(".log"):
            paths.add(path)
            now[path] = data_files.stat_of(root, path) or file_stats.MARKER
    return furnishings.stamp(launched, paths) == furnishings.stamp(now, paths)


def beyond_recall(record: Record, checkout: Checkout) -> list[str]:
    """What the run deleted or overwrote, and a check of the baseline cannot be given as it was."""
    launched = at_launch(record, checkout)
    copied = set(launched.files)
    lost = [folder for folder in launched.dependencies if not (checkout.root / folder).is_dir()]
    for path, copy in ignored_data.launch_versions(record).items():
        if path.startswith(launched.bulky) or (copy is None and path in copied):
            lost.append(path)
    return lost


def at_launch(record: Record, checkout: Checkout) -> Furnishings:
    """Kept with the first attempt, since a later one starts with what the executor left."""
    first = record.attempts()[0]
    if known := first.get(_DOCUMENT, Furnishings):
        return known
    baseline = record.read("baseline", Baseline)
    try:
        manifest = file_stats.load(record.folder / MANIFEST)
    except OSError:  # The run is decided, and its list of files is gone.
        return as_found(checkout.root, record.store.runs)
    dependencies = furnishings.installed_in(manifest, baseline.ignored, checkout, baseline.trees)
    chosen = furnishings.choose(manifest, baseline.ignored, dependencies)
    first.write(_DOCUMENT, chosen)
    return chosen


def as_found(root: Path, runs: Path) -> Furnishings:
    """What a checkout holds now."""
    survey = Survey(Git.discover(root), runs, None)
    heads = {prefix: found.state.head for prefix, found in survey.repositories.items() if found.state.head}
    dependencies = furnishings.installed_in(survey.manifest, survey.ignored, survey.checkout, heads)
    return furnishings.choose(survey.manifest, survey.ignored, dependencies)


def changed_since_launch(record: Record, now: Snapshot | None = None) -> IgnoredChanges:
    """Over all attempts. Each attempt's snapshot tells only of its own part."""
    latest = now or record.get("now", Snapshot) or record.get("end", Snapshot)
    snapshots = [*(earlier.get("end", Snapshot) for earlier in record.attempts()[:-1]), latest]
    total = IgnoredChanges()
    for snapshot in snapshots:
        if snapshot:
            total = total.followed_by(snapshot.ignored_changes)
    return total
