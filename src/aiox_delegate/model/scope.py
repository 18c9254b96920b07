"""Which paths a task may touch."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.spelling import composed, folded

STANDING = (".aiox/", ".agent/tasks/", ".agent/artifacts/")
MAX_EXPANSIONS = 500


class Scope(Struct, frozen=True, kw_only=True):
    """Patterns are anchored at the repository's root: see `anchor`."""

    allowed: tuple[str, ...]
    companions: tuple[str, ...] = ()  # Allowed too, but shared by all tasks, so they keep none from running.
    forbidden: tuple[str, ...] = ()
    framework: tuple[str, ...] = ()  # AIOX's protected paths, less its exceptions.
    framework_exceptions: tuple[str, ...] = ()
    caseless: bool = False  # On a disk that ignores case, `SRC/a.py` is `src/a.py`.

    def forbids(self, path: str) -> bool:
        if self._matches(self.forbidden, path):
            return True
        return self._matches(self.framework, path) and not self._matches(self.framework_exceptions, path)

    def objection(self, path: str) -> str | None:
        if self.forbids(path):
            return "forbidden"
        return None if self._matches(self.allowed + self.companions, path) else "outside the allowed paths"

    def _matches(self, patterns: tuple[str, ...], path: str) -> bool:
        return matcher(patterns, caseless=self.caseless)(path)


def literal(path: str) -> str:
    """The pattern that matches just this path, and what is under it."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def anchor(written: Iterable[str], base: str = "", *, forbidding: bool = False) -> tuple[str, ...]:
    """Turns patterns as written for the folder `base` into patterns for the repository's root."""
    anchored = []
    for entry in written:
        for pattern in _expand(entry):
            is_bare_wildcard = "/" not in pattern and _has_wildcard(pattern)
            anchored.append(_from_root(f"**/{pattern}" if forbidding and is_bare_wildcard else pattern, base))
    return tuple(dict.fromkeys(anchored))


def _from_root(pattern: str, base: str) -> str:
    pattern = re.sub(r"([\[\]{}])", r"\\\1", pattern)  # Brackets are part of a name, as in `app/[id]`.
    pattern = re.sub(r"(?<![^/])\*{2,}(?=[^/*])", "**/*", pattern)  # People write `**.py` for `**/*.py`.
    path = posixpath.normpath(posixpath.join(literal(base), pattern.lstrip("/")))
    if path == ".":
        return "**"
    return f"{path}/" if pattern.endswith("/") else path


def _expand(pattern: str) -> list[str]:
    pattern = pattern.strip().replace("\\[", "[").replace("\\]", "]").replace("\\", "/")
    if "{" not in pattern:
        return [pattern] if pattern else []
    import bracex

    try:
        return bracex.expand(pattern, limit=MAX_EXPANSIONS)
    except (bracex.ExpansionLimitException, RecursionError) as error:
        raise InputError(f"{pattern[:80]} expands to over {MAX_EXPANSIONS:,} patterns", "use * instead") from error


def _has_wildcard(pattern: str) -> bool:
    unescaped = re.sub(r"\\.", "", pattern)
    return "*" in unescaped or "?" in unescaped


def literal_start(pattern: str) -> str:
    """An anchored pattern's text before its first wildcard."""
    return re.sub(r"\\(.)", r"\1", re.split(r"(?<!\\)[*?]", pattern, maxsplit=1)[0])


@lru_cache(maxsize=4096)
def matcher(patterns: tuple[str, ...], *, caseless: bool = False) -> Callable[[str], bool]:
    """An accented letter matches itself, whether it is encoded as one character or as two."""
    spell = folded if caseless else composed
    named, globs = set(), []
    for pattern in map(spell, patterns):
        stem = pattern.removesuffix("/**").rstrip("/")
        if not _has_wildcard(stem):
            named.add(literal_start(stem))  # Most patterns only name a file or a folder, and need no glob library.
        elif pattern.endswith(("/", "**")):
            globs.append(f"{stem}/**")
        elif _has_wildcard(stem.rpartition("/")[2]):
            globs.append(stem)
        else:
            globs += [stem, f"{stem}/**"]
    folders = tuple(f"{name}/" for name in named)
    matches_a_glob = _compile(tuple(globs))

    def matches(path: str) -> bool:
        path = spell(path)
        return path in named or path.startswith(folders) or matches_a_glob(path)

    return matches


def _compile(globs: tuple[str, ...]) -> Callable[[str], bool]:
    if not globs:
        return lambda path: False
    from wcmatch import glob

    compiled = glob.compile(globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE, limit=0)
    # A regular expression's `$` would let a trailing line feed in a name pass unseen.
    return lambda path: compiled.match(path.replace("\n", "\r"))


def unwritable(allowed: Sequence[str], forbidden: Sequence[str]) -> list[str]:
    """The allowed entries, as written, of which Forbidden leaves nothing."""
    forbids = matcher(anchor(forbidden, forbidding=True))
    return [entry for entry in allowed if forbidden and all(is_covered(each, forbids) for each in anchor([entry]))]


def is_covered(pattern: str, forbids: Callable[[str], bool]) -> bool:
    """Whether every path that an anchored pattern matches is forbidden."""
    stem = re.sub(r"\\(.)", r"\1", f"{pattern}**" if pattern.endswith("/") else pattern)
    return all(forbids(stem.replace("**", deep).replace("*", "\1").replace("?", "\1")) for deep in ("\1", "\1/\1"))


def may_overlap(first: str, second: str) -> bool:
    """Whether one path could match both anchored patterns. In doubt, it could."""
    for one, other in zip(first.rstrip("/").split("/"), second.rstrip("/").split("/"), strict=False):
        if "**" in one or "**" in other:
            return True
        if not _segments_meet(one, other):
            return False
    return True


def _segments_meet(one: str, other: str) -> bool:
    if not _has_wildcard(one):
        return one == other or matcher((other,))(literal_start(one))
    if not _has_wildcard(other):
        return matcher((one,))(literal_start(other))
    (head, *_, tail), (other_head, *_, other_tail) = re.split(r"[*?]", one), re.split(r"[*?]", other)
    heads_meet = head.startswith(other_head) or other_head.startswith(head)
    return heads_meet and (tail.endswith(other_tail) or other_tail.endswith(tail))
