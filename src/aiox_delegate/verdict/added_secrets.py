"""Credentials that a change adds. They are named by kind and place, and never shown."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from aiox_delegate.model.change import Delta
from aiox_delegate.model.review import Change, Finding
from aiox_delegate.store.secrets import find_secrets, protected_values
from aiox_delegate.store.secrets.find_secrets import Secret
from aiox_delegate.store.secrets.redactor import PASTED, Redactor
from aiox_delegate.system.git import filters
from aiox_delegate.tree.observe import Observation

ITEM = "repository"
RULE = "secret"
_MOST_FINDINGS_A_FILE = 20
_MOST_POINTER_LINES = 5


class AddedSecrets:
    def __init__(self, seen: Observation, redactor: Redactor) -> None:
        self._seen = seen
        self._checkout = seen.checkout
        self._redactor = redactor
        self._deltas = seen.checkout.diff(seen.baseline.trees, seen.trees)
        self._published: dict[bytes, bool] = {}
        self.pasted: set[str] = set()  # The values from protected files that the search has met.

    def find(self, changes: Sequence[Change], hiding: Collection[str]) -> list[Finding]:
        """`hiding` has the paths in whose patch the redactor hid something. Other files need no second search."""
        may_be_pointers = {each.path for each in changes if 0 < each.added <= _MOST_POINTER_LINES}
        suspects = []
        for delta in self._seen.attribution.reviewed:
            if delta.path in hiding or (delta.path in may_be_pointers and self._uses_lfs):
                suspects.append(delta)
        findings = [*self._in_files(suspects), *self._in_names()]
        for commit in self._seen.standing_commits():  # A secret that a later commit removed would still be pushed.
            findings += self._in_commit(commit, {finding.path for finding in findings})
        return findings

    def _in_names(self) -> Iterator[Finding]:
        """The names of the new files are searched as one text, with a line for each."""
        added = [delta.path for delta in self._seen.attribution.reviewed if delta.old is None]
        listing = b"\n".join(os.fsencode(path).replace(b"\n", b" ") for path in added)
        for kind, line in self._new_secrets(listing):
            path = added[line - 1] if line and line <= len(added) else None
            yield Finding(ITEM, path, f"a secret was added ({kind}) to the name of a file", rule=RULE)

    def _in_commit(self, commit: str, reported: set[str | None]) -> Iterator[Finding]:
        git = self._checkout.top
        parents = git.text("rev-parse", f"{commit}^@").split() or [git.empty_tree()]
        final = {delta.path: delta.new for delta in self._deltas}
        deltas = self._checkout.diff({"": parents[0]}, {"": commit})
        for parent in parents[1:]:  # What a merge takes whole from its other side is not its own doing.
            own = {delta.path for delta in self._checkout.diff({"": parent}, {"": commit})}
            deltas = [delta for delta in deltas if delta.path in own]
        passing = [delta for delta in deltas if delta.path not in reported and delta.new != final.get(delta.path)]
        for found in self._in_files(passing):
            yield Finding(ITEM, found.path, f"{found.message} in commit {commit[:12]}", found.status, rule=found.rule)
        message = git("cat-file", "commit", commit).partition(b"\n\n")[2]
        for kind, _ in self._new_secrets(message):
            yield Finding(ITEM, None, f"a secret was added ({kind}) to the message of commit {commit[:12]}", rule=RULE)

    def _in_files(self, deltas: Sequence[Delta]) -> Iterator[Finding]:
        blobs = self._checkout.blobs((delta.path, delta.new) for delta in deltas)
        for delta, blob in zip(deltas, blobs, strict=True):
            content = self._real_content(delta.path, blob or b"")
            if content is None:
                message = "its Git LFS content is missing or over 256 MB, so it was not searched for secrets"
                yield Finding(ITEM, delta.path, message, "open", rule="secret-unsearched")
                continue
            if find_secrets.is_too_large(content):
                message = "this archive holds over 256 MB or 10,000 files, so not all of it was searched for secrets"
                yield Finding(ITEM, delta.path, message, "open", rule="secret-unsearched")
            kinds: dict[int | None, str] = {}
            for kind, line in self._new_secrets(content):
                kinds.setdefault(line, kind)
                if len(kinds) == _MOST_FINDINGS_A_FILE:
                    break
            for line, kind in kinds.items():
                yield Finding(ITEM, delta.path, f"a secret was added ({kind})", rule=RULE, line=line)

    def _new_secrets(self, content: bytes) -> Iterator[tuple[str, int | None]]:
        """The kind and the line of each. A real binary file has no lines."""
        has_lines = find_secrets.is_text(content)
        for reading, secret in self._redactor.secrets_in_file(content):
            value = _value_of(reading, secret)
            if secret.rule == PASTED:
                self.pasted.add(value.decode(errors="replace"))
            has_only_moved = self._known_words.issuperset(_words(value))
            if not has_only_moved and not (secret.rule == PASTED and self._is_published(value)):
                yield secret.rule, reading.count(b"\n", 0, secret.start) + 1 if has_lines else None

    def _real_content(self, path: str, blob: bytes) -> bytes | None:
        pointer = filters.pointer_in(blob)
        if pointer is None:
            return blob
        return filters.lfs_content(self._checkout, path, pointer) if pointer.size <= find_secrets.MOST_BYTES else None

    @cached_property
    def _uses_lfs(self) -> bool:
        """Without its folder, LFS never ran here, and only a branch from elsewhere can hold a pointer."""
        has_run = any((git.common_dir / "lfs").is_dir() for git in self._checkout.gits.values())
        attributes = self._checkout.root / ".gitattributes"
        return has_run or (attributes.is_file() and b"filter=lfs" in attributes.read_bytes())

    @cached_property
    def _known_words(self) -> set[bytes]:
        """The words of the secrets that the changed files held before."""
        words: set[bytes] = set()
        blobs = self._checkout.blobs((delta.path, delta.old) for delta in self._deltas)
        for delta, blob in zip(self._deltas, blobs, strict=True):
            content = self._real_content(delta.path, blob or b"")
            for reading, secret in self._redactor.secrets_in_file(content) if content else ():
                words.update(_words(_value_of(reading, secret)))
        return words

    def _is_published(self, value: bytes) -> bool:
        """A `.env` file often starts as a copy of a committed example."""
        start = self._seen.baseline.layers[""].state.head
        if start and value not in self._published:
            original = self._redactor.values.originals.get(value.decode(errors="replace"))
            wanted = value + b"\n" + original.encode() if original else value
            holders = self._checkout.top("grep", "-l", "-F", "-f", "-", start, "--", stdin=wanted, ok=(0, 1))
            self._published[value] = bool(holders)
        return self._published.get(value, False)


def _value_of(reading: bytes, secret: Secret) -> bytes:
    value = reading[secret.start : secret.end]
    return protected_values.unwrapped(value) if secret.rule == PASTED and b"\n" in value else value


def _words(secret: bytes) -> list[bytes]:
    """What tells one secret from another, however it is wrapped, quoted or indented."""
    return re.findall(rb"\w{4,}", secret.replace(b"\\n", b"\n")) or secret.split()
