"""Credentials in the lines that a change adds. They are named by kind and place, and never shown."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from aiox_delegate.checklist.evidence import Evidence, Observation
from aiox_delegate.formats import secrets
from aiox_delegate.model.change import Delta
from aiox_delegate.system import patch
from aiox_delegate.system.checkout import Checkout

MOST = 200
_SECRET_NAME = r"(?i)secret|token|passw|credential|key\b"


def private_values(contents: Iterable[bytes]) -> tuple[str, ...]:
    """The secrets in protected files: whole lines, and the values of secret-sounding names."""
    found = []
    for line in (line.strip() for content in contents for line in content.decode(errors="replace").splitlines()):
        name, assigns, value = line.partition("=")
        if assigns and value.strip("=") and not line.startswith("#"):
            value = value.strip("'\" ")
            found += [value] * (
                len(value) >= 8 and bool(re.search(_SECRET_NAME, name) or re.search("://.*:.*@", value))
            )
        elif len(line) >= 40 and " " not in line:
            found.append(line)
    return tuple(sorted(set(found), key=len, reverse=True))


def redact(text: str, private: Sequence[str]) -> str:
    for value in private:
        text = text.replace(value, "[redacted]")
    return secrets.redact(text)


def copy_redacted(file: IO[bytes], paths: Sequence[str], private: Sequence[str], into: IO[bytes]) -> None:
    hidden = unguessable(private)
    for _, text in patch.pieces(file, paths):
        # Latin-1 carries any bytes through unchanged.
        into.write(redact(text.decode("latin-1"), hidden).encode("latin-1"))


def added_secrets(evidence: Evidence, seen: Observation) -> list[tuple[str, str]]:
    checkout, private = seen.checkout, evidence.private_values
    found = dict(_in_change(checkout, seen.attribution.reviewed, evidence.patch, private))
    for commit in seen.standing_commits():  # A secret that a later commit removed would still be pushed.
        before = {"": checkout.top.resolve(f"{commit}^") or checkout.top.empty_tree()}
        with tempfile.TemporaryFile() as file:
            patch.write(checkout, before, {"": commit}, file)
            for path, message in _in_change(checkout, checkout.diff(before, {"": commit}), file, private):
                found.setdefault(path, f"{message} in commit {commit[:12]}")
    return list(found.items())


def _in_change(
    checkout: Checkout, deltas: Sequence[Delta], file: IO[bytes], private: Sequence[str]
) -> list[tuple[str, str]]:
    suspects: dict[bytes, tuple[str, str]] = {}
    for path, text in patch.pieces(file, [delta.path for delta in deltas]):
        for kind, start, end in _candidates(text, private):
            if text[text.rfind(b"\n", 0, start) + 1] == ord("+") and len(suspects) < MOST:
                suspects.setdefault(text[start:end].partition(b"\n+")[2][:64] or text[start:end], (path, kind))
    # One that was already there has only moved. So has a private value that the project publishes anyway.
    for old in checkout.blobs((delta.path, delta.old) for delta in deltas if suspects):
        suspects = {value: place for value, place in suspects.items() if value not in (old or b"")}
    return [(path, f"a secret was added ({kind})") for path, kind in suspects.values()]


def _candidates(text: bytes, private: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    yield from ((secret.rule, secret.start, secret.end) for secret in secrets.find(text))
    for value in unguessable(private):
        for found in re.finditer(re.escape(value.encode()), text):
            yield "a value from a protected file", found.start(), found.end()


def unguessable(private: Sequence[str]) -> list[str]:
    """`postgres` or `your-api-key-here` in a `.env` file is no secret to find elsewhere."""
    mixed = (
        value for value in private if len(value) >= 12 and re.search(r"\d", value) and re.search("[A-Za-z]", value)
    )
    return [value for value in mixed if not re.search(r"@(127\.0\.0\.1|\w+)[:/]", value)]
