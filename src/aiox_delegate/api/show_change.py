"""A run's change, to be read. It comes from git, since the copy in RUN_DIR can be altered."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.api import verbs
from aiox_delegate.changes import observe
from aiox_delegate.git import patch
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Baseline, Delta, Trees
from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.job import Turn
from aiox_delegate.model.review import Change, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.scope import matcher
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor
from aiox_delegate.verdict import assess, review_run


class ShownChange(Struct, frozen=True, kw_only=True):
    checkout: Checkout
    old: Trees
    new: Trees
    redactor: Redactor
    review: Review | None  # None if the change has not been reviewed as it now stands.

    @property
    def deltas(self) -> list[Delta]:
        return self.checkout.diff(self.old, self.new)

    def pieces(self) -> Iterator[tuple[str, str]]:
        return self.redactor.patch(self.checkout, self.old, self.new)

    def piece_bytes(self) -> Iterator[tuple[str, bytes]]:
        return self.redactor.patch_bytes(self.checkout, self.old, self.new)

    def changes(self) -> list[Change]:
        if self.review:
            paths = {self.redactor.text(delta.path) for delta in self.deltas}  # A review's paths are redacted too.
            return [change for change in self.review.changes if change.path in paths]
        with tempfile.TemporaryFile() as file:
            counts = patch.write(self.checkout, self.old, self.new, file)
        return self.redactor.within([Change.of(delta, counts[delta.path]) for delta in self.deltas])

    def only(self, paths: Sequence[str], folder: Path | None = None) -> "ShownChange":
        """The part under these files, folders or patterns. They start at `folder`, or else at the repository's root."""
        if not paths:
            return self
        chosen = {delta.path: delta.new for path in paths for delta in self._under(path, folder)}
        return replace(self, new=self.checkout.overlay(self.old, chosen))

    def _under(self, given: str, folder: Path | None) -> list[Delta]:
        for path in _readings(given, folder):
            found = self._matching(path)
            if found or path == ".":
                return found
        changed = [delta.path for delta in self.deltas[:20]]
        hint = choose_from(given, changed) if changed else "the run changed nothing"
        raise InputError(f"{given} is not part of the change", hint)

    def _matching(self, path: str) -> list[Delta]:
        """The path is taken as a file or folder first, and as a pattern only if that finds nothing."""
        prefix = "" if path == "." else f"{path}/"
        found = [delta for delta in self.deltas if f"{delta.path}/".startswith(prefix)]
        if found or "*" not in path:
            return found
        matches = matcher((path, f"**/{path}"))
        return [delta for delta in self.deltas if matches(delta.path)]


def diff(record: Record, paths: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
    """Each changed path with a piece of its patch, with secrets hidden."""
    return current(record).only(paths).pieces()


def current(record: Record) -> ShownChange:
    """The change as it is now, with any later edits in its scope. No check is run for it."""
    record = record.or_winner()
    run = observe.ended(record)
    review = record.get("review", Review)
    if review and (run.kind == "batch" or review_run.is_final(record, run)):
        return reviewed(record, review)
    if run.kind != "task":
        result = verbs.review(record)
        return reviewed(record.store.record(result.run.name), result.review)
    with review_run.under_review(record) as run:
        seen = assess.observed(record, run)
    if seen is None:
        raise _no_baseline(run)
    return ShownChange(
        checkout=seen.checkout,
        old=seen.baseline.trees,
        new=seen.trees,
        redactor=Redactor.of(record),
        review=review if review and review.trees == seen.trees else None,
    )


def reviewed(record: Record, review: Review) -> ShownChange:
    """The change as this review saw it."""
    run = record.stored()
    start = record.get("baseline", Baseline)
    if start:
        checkout, old = Checkout.of(run.root, start.layers), start.trees
    elif run.kind == "batch":
        checkout, old = Checkout({"": Git.discover(run.checkout)}), {"": record.read("turn", Turn).base or ""}
    else:
        raise _no_baseline(run)
    return ShownChange(checkout=checkout, old=old, new=review.trees, redactor=Redactor.of(record), review=review)


def _no_baseline(run: Run) -> InputError:
    return InputError(f"{run.name} ran outside git, so it has no diff", "look at the files themselves")


def _readings(given: str, folder: Path | None) -> Iterator[str]:
    """A path may be typed as the shell completes it, or copied from a report."""
    if folder:
        place = (folder / given).parent.resolve() / Path(given).name
        roots = [each for each in (place, *place.parents) if (each / ".git").exists()]
        yield from (str(place.relative_to(root)) for root in roots)
    yield str(Path(given))
