"""Files whose bytes differ from their blobs, because a filter such as Git LFS, or a line-end rule, stands between."""

import hashlib
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git, joined, split

_LOSSLESS = ("lfs", "git-crypt", "crypt")  # A checkout through these gives a committed file back whole.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})

_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d+)\n"


def raw_ids(git: Git, paths: Collection[str], *, write: bool = False) -> dict[str, str]:
    """Blob ids of the files' bytes as they are, with no conversion."""
    if not paths:
        return {}
    quoted = joined(f'"{path.translate(_ESCAPES)}"' for path in paths).replace(b"\0", b"\n")
    options = ["-w"] if write else []
    ids = git("hash-object", *options, "--no-filters", "--stdin-paths", stdin=quoted)
    return dict(zip(paths, ids.decode().split(), strict=True))


def without_a_blob(git: Git, paths: Collection[str]) -> list[str]:
    """Those of the files whose bytes are nowhere in git's objects."""
    ids = raw_ids(git, paths)
    if not ids:
        return []
    asked = "".join(f"{oid}\n" for oid in ids.values()).encode()
    answers = git("cat-file", "--batch-check", stdin=asked).splitlines()
    return [path for path, answer in zip(ids, answers, strict=True) if answer.endswith(b"missing")]


def stripped_files(git: Git, settings: Mapping[str, str]) -> list[str]:
    """Files under a filter such as nbstripout. Git calls them clean, whatever the filter takes out."""
    names = set()
    for key in settings:
        name, _, action = key.removeprefix("filter.").rpartition(".")
        if key.startswith("filter.") and action in ("clean", "process") and not name.startswith(_LOSSLESS):
            names.add(name)
    if not names:
        return []
    patterns = [f":(attr:filter={name})" for name in names]
    return split(git("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns, ok=(0, 128)))


class Pointer(Struct, frozen=True):
    oid: str
    size: int


def pointer_in(blob: bytes) -> Pointer | None:
    match = re.fullmatch(_POINTER, blob)
    return Pointer(match[1].decode(), int(match[2])) if match else None


def lfs_content(checkout: Checkout, path: str, pointer: Pointer) -> bytes | None:
    """None if this machine does not have the content. Nothing is fetched."""
    objects = checkout.gits[checkout.owner(path)].common_dir / "lfs" / "objects"
    for place in (objects / pointer.oid[:2] / pointer.oid[2:4] / pointer.oid, checkout.root / path):
        content = _content_of_size(place, pointer.size)
        if content is not None and hashlib.sha256(content).hexdigest() == pointer.oid:
            return content
    return None


def _content_of_size(place: Path, size: int) -> bytes | None:
    if place.is_file() and place.stat().st_size == size:
        return place.read_bytes()
    return None
