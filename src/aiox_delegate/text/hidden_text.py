"""The text in a file that a diff calls binary: UTF-16, the strings in compiled data, and what an archive holds."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress

MOST_BYTES = 256 << 20
_MOST_MEMBERS = 10_000
_MOST_STRAY_NULS = 16
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_BEST_COMPRESSION = 1040
_UNREADABLE = (zlib.error, RuntimeError, EOFError, OSError, ValueError)
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


def is_text(content: bytes) -> bool:
    """Whether people wrote it. A real binary file has many NULs, and strings that only look like credentials."""
    if content.startswith(_WIDE_MARKS) or content.count(0) < _MOST_STRAY_NULS:
        return True
    return re.match(rb"\0?(?:[\t-~]\0){16}", content) is not None


def readings(content: bytes) -> Iterator[bytes]:
    """Each way in which the file can be read as ASCII."""
    for part in (content, *_unpacked(content)):
        yield part
        if b"\0" in part:
            # A doubled NUL ends a wide string. A single one is the other half of a character.
            yield (part if is_text(part) else part.replace(b"\0\0", b"\n")).replace(b"\0", b"")


def is_too_large(content: bytes) -> bool:
    """Whether this is an archive that holds more than its readings show."""
    if content.startswith(_GZIP) and len(content) * _BEST_COMPRESSION > MOST_BYTES:
        return any(len(part) >= MOST_BYTES for part in _unpacked(content))
    if not content.startswith(_ZIP):
        return False
    with suppress(zipfile.BadZipFile, *_UNREADABLE), zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        return len(members) > _MOST_MEMBERS or sum(info.file_size for info in members) > MOST_BYTES
    return False


def _unpacked(content: bytes) -> Iterator[bytes]:
    """One level of gzip or zip, which covers tarballs, jars and office files. A damaged archive gives what it can."""
    if content.startswith(_GZIP):
        with suppress(zlib.error):
            yield zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content, MOST_BYTES)
    elif content.startswith(_ZIP):
        yield _zip_members(content)


def _zip_members(content: bytes) -> bytes:
    members = bytearray()
    unreadable = (zipfile.BadZipFile, *_UNREADABLE)
    with suppress(*unreadable), zipfile.ZipFile(io.BytesIO(content)) as archive:
        for info in archive.infolist()[:_MOST_MEMBERS]:
            with suppress(*unreadable), archive.open(info) as member:
                members += member.read(max(0, MOST_BYTES - len(members))) + b"\n"
    return bytes(members)
