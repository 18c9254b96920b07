"""The real content of a file for which git holds only a Git LFS pointer."""

import hashlib
import re
from pathlib import Path

from msgspec import Struct

from aiox_delegate.git.checkout import Checkout

_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d+)\n"


class Pointer(Struct, frozen=True):
    oid: str
    size: int


def pointer_in(blob: bytes) -> Pointer | None:
    match = re.fullmatch(_POINTER, blob)
    return Pointer(match[1].decode(), int(match[2])) if match else None


def read(checkout: Checkout, path: str, pointer: Pointer) -> bytes | None:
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
