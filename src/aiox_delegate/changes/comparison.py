"""The raw facts of a snapshot: the files and the index at launch, and now."""

from msgspec import Struct

from aiox_delegate.changes.file_stats import Manifest
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline, RepoState


class Comparison(Struct, frozen=True, kw_only=True):
    checkout: Checkout
    baseline: Baseline
    before: Manifest
    now: Manifest
    touched: set[str]  # The paths in which the two manifests differ.
    listings: dict[str, bytes]  # Each repository's index at launch.
    staged: dict[str, str]  # The rows of the index that differ from those; "" for one that is gone.
    states: dict[str, RepoState]
