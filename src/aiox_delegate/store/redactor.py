"""The one way out for text. Every patch, prompt, log and report of a run passes the run's redactor."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from aiox_delegate.git import patch
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.errors import AioxError
from aiox_delegate.store import known_secrets
from aiox_delegate.store.records import Record, find
from aiox_delegate.text import find_secrets, find_values, hidden_text, protected_values
from aiox_delegate.text.find_secrets import Secret
from aiox_delegate.text.protected_values import Values

T = TypeVar("T")
PASTED = "a value from a protected file"
_WITHHELD = b"\nBinary files differ. The content is left out, since it may hold a secret.\n"
# Git cuts the heading of a hunk at 80 bytes, and no rule knows half a secret.
_CUT_HEADING = rb"(\n@@ [-+\d, ]+ @@ )(?=[^\n]{78})((?:[^\n]*[ \"'(=])?)[^\n]*"


class Redactor(Struct, frozen=True):
    values: Values = Values()

    @classmethod
    def of(cls, record: Record) -> "Redactor":
        return cls(known_secrets.of(record))

    @classmethod
    def here(cls) -> "Redactor":
        """For errors and warnings, which need not belong to a run. The newest run knows the protected files."""
        values = protected_values.in_environment(os.environ)
        with suppress(AioxError, OSError):
            values |= known_secrets.in_folder(Path.cwd())
            values |= known_secrets.of(find("last", Path.cwd()))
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

    def patch_bytes(self, checkout: Checkout, old: Trees, new: Trees) -> Iterator[tuple[str, bytes]]:
        for path, piece in patch.stream(checkout, old, new):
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
        rules = find_secrets.find if hidden_text.is_text(content) else find_secrets.by_format
        for reading in hidden_text.readings(content):
            for secret in (*rules(reading), *_occurrences(reading, self.values.telling)):
                yield reading, secret

    def _to_hide(self, data: bytes) -> list[Secret]:
        known = _occurrences(data, _united(self.values.telling, self.values.private))
        known += [Secret(PASTED, *span) for span in find_values.shortened_spans(data, self.values.telling)]
        return find_secrets.merged([*find_secrets.find(data), *find_secrets.key_endings(data), *known])

    def _patch_piece(self, piece: bytes) -> tuple[bytes, bool]:
        piece = re.sub(_CUT_HEADING, rb"\1\2", piece)
        secrets = self._to_hide(piece)
        return find_secrets.blanked(piece, secrets, is_patch=True), bool(secrets)

    def _either_side_is_secret(self, checkout: Checkout, delta: Delta) -> bool:
        """A binary patch holds the old content too, so that it can be reversed."""
        sides = list(checkout.blobs([(delta.path, delta.old), (delta.path, delta.new)]))
        return any(hidden_text.is_too_large(side) or any(self.secrets_in_file(side)) for side in sides if side)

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
    return [Secret(PASTED, start, end) for start, end in find_values.spans(data, values)]
