"""The one way out for text. Every patch, prompt, log and report of a run passes the run's redactor.

Besides what looks like a secret, it knows the values in the run's protected files and in the environment.
"""

import json
import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.errors import AioxError
from aiox_delegate.store.records import Record, find
from aiox_delegate.store.secrets import find_secrets, protected_values
from aiox_delegate.store.secrets.find_secrets import Secret
from aiox_delegate.store.secrets.protected_values import Values
from aiox_delegate.system.git import patch
from aiox_delegate.system.git.checkout import Checkout

T = TypeVar("T")
PASTED = "a value from a protected file"
_WITHHELD = b"\nBinary files differ. The content is left out, since it may hold a secret.\n"
# Git cuts the heading of a hunk at 80 bytes, and no rule knows half a secret.
_CUT_HEADING = rb"(\n@@ [-+\d, ]+ @@ )(?=[^\n]{78})((?:[^\n]*[ \"'(=])?)[^\n]*"

_LONGEST_LINE = 1 << 20
_LONGEST_KEY = 1 << 15
_MOST_WRAPPED_LINES = 100
_WRAPPED_LINE = re.compile(rb"[\w+/-]{60,76}\r?\n")

_LARGEST_FILE = 1 << 20


class Redactor(Struct, frozen=True):
    values: Values = Values()

    @classmethod
    def of(cls, record: Record) -> "Redactor":
        return cls(_known_values(record))

    @classmethod
    def here(cls) -> "Redactor":
        """For errors and warnings, which need not belong to a run. The newest run knows the protected files."""
        values = protected_values.in_environment(os.environ)
        with suppress(AioxError, OSError):
            values |= _in_folder(Path.cwd())
            values |= _known_values(find("last", Path.cwd()))
        return cls(values)

    def text(self, text: str) -> str:
        """Redact a text before you shorten it, since no rule knows half a secret."""
        return self.data(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def data(self, data: bytes) -> bytes:
        return find_secrets.blanked(data, self._to_hide(data))

    def within(self, value: T) -> T:
        """The same record, list or mapping, with each text in it redacted."""
        as_json = json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False)
        if self.text(as_json) == as_json:
            return value
        redacted: T = self._each_text(value)
        return redacted

    def patch(self, checkout: Checkout, old: Trees, new: Trees) -> Iterator[tuple[str, str]]:
        """A change for reading, without binary content: each path with a piece of its patch, as git produces it."""
        for path, piece in self.patch_bytes(checkout, old, new):
            yield path, piece.decode(errors="replace")

    def patch_bytes(
        self, checkout: Checkout, old: Trees, new: Trees, only: Container[str] | None = None
    ) -> Iterator[tuple[str, bytes]]:
        for path, piece in patch.stream(checkout, old, new):
            if only is None or path in only:
                yield path, self._patch_piece(piece)[0]

    def excerpt(self, checkout: Checkout, old: Trees, new: Trees, most: int) -> tuple[str, bool]:
        """The start of a change, for a prompt, and whether that is all of it."""
        parts, length = [], 0
        for _, piece in self.patch(checkout, old, new):
            parts.append(piece)
            length += len(piece)
            if length > most:
                break
        return "".join(parts)[:most], length <= most

    def copy_patch(self, checkout: Checkout, deltas: list[Delta], source: IO[bytes], into: IO[bytes]) -> set[str]:
        """Copies a patch from `patch.write`. It gives the paths in whose part something was hidden."""
        by_path = {delta.path: delta for delta in deltas}
        hiding: set[str] = set()
        binary: dict[str, bool] = {}  # Whether each binary file is withheld.
        for path, piece in patch.pieces(source, list(by_path)):
            header, is_binary, _ = piece.partition(patch.BINARY)
            if is_binary:
                binary[path] = self._either_side_is_secret(checkout, by_path[path])
                into.write(header + _WITHHELD if binary[path] else piece)
            elif path in binary and not piece.startswith(patch.FILE_START):
                into.write(b"" if binary[path] else piece)
            else:
                shown, has_hidden = self._patch_piece(piece)
                into.write(shown)
                if has_hidden:
                    hiding.add(path)
        return hiding | {path for path, is_withheld in binary.items() if is_withheld}

    def secrets_in_file(self, content: bytes) -> Iterator[tuple[bytes, Secret]]:
        """Each certain secret in a file of any kind, with the reading of the file in which it stands."""
        rules = find_secrets.find if find_secrets.is_text(content) else find_secrets.by_format
        for reading in find_secrets.readings(content):
            for secret in (*rules(reading), *_occurrences(reading, self.values.telling)):
                yield reading, secret

    def _to_hide(self, data: bytes) -> list[Secret]:
        known = _occurrences(data, _united(self.values.telling, self.values.private))
        known += [Secret(PASTED, *span) for span in protected_values.shortened_spans(data, self.values.telling)]
        return find_secrets.merged([*find_secrets.find(data), *find_secrets.key_endings(data), *known])

    def _patch_piece(self, piece: bytes) -> tuple[bytes, bool]:
        piece = re.sub(_CUT_HEADING, rb"\1\2", piece)
        secrets = self._to_hide(piece)
        return find_secrets.blanked(piece, secrets, is_patch=True), bool(secrets)

    def _either_side_is_secret(self, checkout: Checkout, delta: Delta) -> bool:
        """A binary patch holds the old content too, so that it can be reversed."""
        sides = list(checkout.blobs([(delta.path, delta.old), (delta.path, delta.new)]))
        return any(find_secrets.is_too_large(side) or any(self.secrets_in_file(side)) for side in sides if side)

    def _each_text(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Struct):
            return replace(value, **self._each_text(asdict(value)))
        if isinstance(value, dict):
            return {self._each_text(key): self._each_text(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._each_text, value))
        return value


@contextmanager
def in_errors(record: Record) -> Iterator[None]:
    """An error may name a file, and a file's name may hold a secret."""
    try:
        yield
    except AioxError as error:
        redactor = Redactor.of(record)
        error.message, error.hint = redactor.text(error.message), redactor.text(error.hint)
        error.args = (error.message,)
        raise


@lru_cache(maxsize=4)
def _united(some: frozenset[str], others: frozenset[str]) -> frozenset[str]:
    """A log is redacted piece by piece, and each piece is searched once for all values."""
    return some | others


def _occurrences(data: bytes, values: frozenset[str]) -> list[Secret]:
    return [Secret(PASTED, start, end) for start, end in protected_values.spans(data, values)]


class RedactedLog:
    """Output arrives in arbitrary chunks, so an unfinished line or private key is held back until it is whole."""

    def __init__(self, file: IO[bytes], redactor: Redactor) -> None:
        self._file = file
        self._redactor = redactor
        self._pending = b""

    def write(self, chunk: bytes) -> None:
        self._pending += chunk
        self._release(_safe_length(self._pending))

    def finish(self) -> None:
        self._release(len(self._pending))

    def _release(self, length: int) -> None:
        ready, self._pending = self._pending[:length], self._pending[length:]
        if ready:
            self._file.write(self._redactor.data(ready))


@contextmanager
def redacting(file: IO[bytes], redactor: Redactor) -> Iterator[RedactedLog]:
    log = RedactedLog(file, redactor)
    try:
        yield log
    finally:
        with suppress(OSError):  # A full disk costs the log, not the run.
            log.finish()


def _safe_length(data: bytes) -> int:
    """How much can be released without cutting a secret in two."""
    length = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1  # A progress bar ends its lines with a return.
    if len(data) - length > _LONGEST_LINE:
        gap = data.rfind(b" ", length, -_LONGEST_KEY)
        return gap if gap > length else len(data) - _LONGEST_KEY
    header = data.rfind(b"-----BEGIN ", max(0, length - _LONGEST_KEY), length)
    if header >= 0 and re.fullmatch(rb"[A-Z0-9 -]+\r?\n(?>(?:[\w+/=:, -]*\r?\n)*)", data[header:length]):
        is_finished = b"-----END " in data[header:length]
        return length if is_finished else data.rfind(b"\n", 0, header) + 1
    return _before_wrapped_lines(data, length)


def _before_wrapped_lines(data: bytes, length: int) -> int:
    """A value may go on in the next line of wrapped base64 or hex. An endless run of such lines is not held."""
    start = length
    for _ in range(_MOST_WRAPPED_LINES):
        line_start = data.rfind(b"\n", 0, max(start - 1, 0)) + 1
        if not _WRAPPED_LINE.fullmatch(data, line_start, start):
            return start
        start = line_start
    return length


def _known_values(record: Record) -> Values:
    """A run's values include those of its earlier attempts, and a batch's those of its tasks."""
    values = Values()
    users: set[Path] = set()
    editable: set[Path] = set()
    for each in (*record.attempts(), *record.members()):
        values |= Values(frozenset(each.pasted_values.get() or ()))
        for path, is_editable in _sources(each):
            (editable if is_editable else users).add(path)
    values |= in_files(users)
    for content in set(map(_read, editable)):
        found = protected_values.in_file(content)
        values |= Values(private=found.telling | found.private)  # The executor may have written these itself.
    return values


def in_files(paths: Iterable[Path]) -> Values:
    """With those of the environment."""
    values = protected_values.in_environment(os.environ)
    for content in set(map(_read, paths)):
        values |= protected_values.in_file(content)
    return values


def _in_folder(folder: Path) -> Values:
    """The values of its `.env` files, which no run may have noted yet."""
    values = Values()
    for path in folder.glob(".env*"):
        values |= protected_values.in_file(_read(path))
    return values


def note_files(record: Record, checkout: Path, paths: Iterable[str]) -> None:
    """Keeps a private copy of each file, so that a value stays known when the user replaces it during the run."""
    copies = {}
    for path in paths:
        if _read(checkout / path):
            copies[path] = record.launch_copies.keep(checkout / path)
    if copies:
        record.protected_files.write(copies)


def note_pasted(record: Record, values: set[str]) -> None:
    """Values that the change holds are in git's objects already. They must stay hidden when the copies are gone."""
    known = set(record.pasted_values.get() or ())
    if not values <= known:
        record.pasted_values.write(sorted(known | values))


def _sources(record: Record) -> Iterator[tuple[Path, bool]]:
    """Each protected file and its copy from the launch, with whether the file may be part of the change."""
    baseline = record.baseline.get()
    ignored = baseline.kept if baseline else {}
    noted = record.protected_files.get() or {}
    run = record.stored()
    for path, name in (*ignored.items(), *noted.items()):
        if not path.endswith((".md", ".pub")):  # A story is kept like a protected file if git ignores it.
            yield record.launch_copies.path(name), False
            yield run.checkout / path, path in noted and not run.in_worktree


def _read(path: Path) -> bytes:
    """A password manager may put a pipe in the place of `.env`, and reading that would block."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < _LARGEST_FILE:
            return path.read_bytes()
    return b""
