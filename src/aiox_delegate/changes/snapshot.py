"""Every difference between a checkout and its baseline, by whatever route it came."""

from aiox_delegate.changes import disk_spelling, file_stats, ignored_changes
from aiox_delegate.changes.baseline import MANIFEST, listing_path
from aiox_delegate.changes.build_tree import TreeBuilder
from aiox_delegate.changes.comparison import Comparison
from aiox_delegate.changes.sort_paths import SortedPaths
from aiox_delegate.git import history, index_listing, repo_state
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Baseline, Layer, RepoState, Snapshot
from aiox_delegate.model.errors import InputError, RepositoryError
from aiox_delegate.process import file_digest
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record

_WRITTEN_BY_US = (".md", ".json", ".yaml", ".yml")  # Stories, task files and their records.


def take(checkout: Checkout, baseline: Baseline, record: Record) -> Snapshot:
    if not checkout.root.is_dir():
        raise RepositoryError(f"the work tree {checkout.root} is gone", "put that folder back, then try again")
    try:
        before = file_stats.load(record.folder / MANIFEST)
        listings = {prefix: listing_path(record, prefix).read_bytes() for prefix in checkout.gits}
    except (OSError, ValueError) as error:
        raise InputError(f"the record {record.folder} is damaged: {error}", "start a new run") from error
    layers = baseline.layers
    readers = {prefix: repo_state.start_reading(git, layers[prefix].state) for prefix, git in checkout.gits.items()}
    with checkout.top.reading_ahead(layers[""].tree):
        now = scan(checkout, baseline, record)
        states = {prefix: finish_reading() for prefix, finish_reading in readers.items()}
        hold_conversions(checkout, baseline, states)
        staged = {}
        for prefix, git in checkout.gits.items():
            for path, row in _index_changes(git, layers[prefix], listings[prefix]).items():
                staged[prefix + path] = row
        compared = Comparison(
            checkout=checkout,
            baseline=baseline,
            before=before,
            now=now,
            touched=file_stats.differing(before, now),
            listings=listings,
            staged=staged,
            states=states,
        )
        return _snapshot(compared, record)


def scan(checkout: Checkout, baseline: Baseline, record: Record) -> file_stats.Manifest:
    """The files as they are now, under the names that the baseline has for them."""
    manifest = file_stats.scan(checkout.root, record.store.runs, baseline.run_base)
    composes_accents = baseline.layers[""].state.composes_accents
    manifest = disk_spelling.in_gits_spelling(manifest, baseline.aliases, composes_accents=composes_accents)
    disk_spelling.await_agreement(checkout.root, manifest, baseline.aliases)
    return manifest


def hold_conversions(checkout: Checkout, baseline: Baseline, states: dict[str, RepoState]) -> None:
    """Makes git convert files by the settings of the launch, whatever they are now."""
    for prefix in checkout.gits.keys() & states.keys():
        checkout.gits[prefix].overrides = repo_state.pinned_conversion(baseline.layers[prefix].state, states[prefix])


def _index_changes(git: Git, layer: Layer, at_launch: bytes) -> dict[str, str]:
    if index_listing.stamp(git) == layer.index_stamp:
        return {}
    listing = git(*index_listing.COMMAND)
    if listing == at_launch:
        return {}
    old, new = index_listing.rows(at_launch), index_listing.rows(listing)
    changes = {}
    for path in old | new:
        old_row, new_row = old.get(path, ""), new.get(path, "")
        # A row that only lost its flag, as when a sparse checkout widens, hides nothing.
        if new_row not in (old_row, "H" + old_row[1:]):
            changes[path] = new_row
    return changes


def _snapshot(compared: Comparison, record: Record) -> Snapshot:
    checkout, baseline = compared.checkout, compared.baseline
    newly_staged = [path for path, row in compared.staged.items() if row and path in compared.now]
    paths = SortedPaths(compared, compared.touched.union(baseline.recheck, newly_staged))

    links = checkout.by_repository(paths.links)
    trees, disturbed = {}, {}
    for prefix, content in paths.content.items():
        builder = TreeBuilder(compared, prefix, content)
        trees[prefix] = builder.build(links[prefix])
        disturbed.update(builder.disturbed)

    maybe_ours = [path for path in compared.touched.union(baseline.kept) if path.endswith(_WRITTEN_BY_US)]
    own = tuple(path for path in maybe_ours if is_own(record.store.home, checkout.root / path))
    guarded = {path: digest for path, digest in paths.guarded().items() if path not in own}
    ignored = [path for path in paths.ignored if path not in guarded and path not in baseline.kept]
    return Snapshot(
        trees=trees,
        states=compared.states,
        staged=compared.staged,
        commits=history.new_commits(checkout.top, baseline.layers[""].state, compared.states[""]),
        guarded=guarded,
        opaque=paths.opaque,
        ignored=paths.by_folder(ignored),
        ignored_changes=ignored_changes.summarise(
            checkout.root, compared.touched, paths.ignored, compared.before, compared.now
        ),
        caches=paths.caches,
        own=own,
        disturbed=disturbed,
        story_digest=file_digest.digest(baseline.story) if baseline.story else "",
    )
