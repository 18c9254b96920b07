"""Which paths a task may touch."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from aiox_delegate.model.errors import InputError

STANDING = (".aiox/", ".agent/tasks/", ".agent/artifacts/")
MAX_EXPANSIONS = 500


class Scope(Struct, frozen=True, kw_only=True):
    """Patterns are anchored at the repository's root: see `anchor`."""

    allowed: tuple[str, ...]
    forbidden: tuple[str, ...] = ()
    framework: tuple[str, ...] = ()  # AIOX's protected paths, less its exceptions.
    framework_exceptions: tuple[str, ...] = ()

    def forbids(self, path: str) -> bool:
        if matcher(self.forbidden)(path):
            return True
        return matcher(self.framework)(path) and not matcher(self.framework_exceptions)(path)

    def objection(self, path: str) -> str | None:
        if self.forbids(path):
            return "forbidden"
        return None if matcher(self.allowed)(path) else "outside the allowed paths"


def literal(path: str) -> str:
    """The pattern that matches just this path, and what is under it."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def anchor(written: Iterable[str], base: str = "", *, forbidding: bool = False) -> tuple[str, ...]:
    """Turns patterns as written for the folder `base` into patterns for the repository's root."""
    anchored = []
    for pattern in (expanded for entry in written for expanded in _expand(entry)):
        if forbidding and "/" not in pattern and _has_wildcard(pattern):
            pattern = f"**/{pattern}"
        pattern = re.sub(r"(?<![^/])\*{2,}(?=[^/*])", "**/*", re.sub(r"([\[\]{}])", r"\\\1", pattern))
        path = posixpath.normpath(posixpath.join(literal(base), pattern.lstrip("/")))
        anchored.append("**" if path == "." else path + "/" * pattern.endswith("/"))
    return tuple(dict.fromkeys(anchored))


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
    return "*" in (bare := re.sub(r"\\.", "", pattern)) or "?" in bare


def literal_start(pattern: str) -> str:
    """An anchored pattern's text before its first wildcard."""
    return re.sub(r"\\(.)", r"\1", re.split(r"(?<!\\)[*?]", pattern, maxsplit=1)[0])


@lru_cache(maxsize=4096)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    # Most patterns only name a file or a folder, which needs no glob library.
    named, globs = set(), []
    for pattern in patterns:
        stem = pattern.removesuffix("/**").rstrip("/")
        if not _has_wildcard(stem):
            named.add(literal_start(stem))
        elif pattern.endswith(("/", "**")):
            globs.append(f"{stem}/**")
        else:
            globs += [stem] if _has_wildcard(stem.rpartition("/")[2]) else [stem, f"{stem}/**"]
    folders = tuple(f"{name}/" for name in named)
    matches = _compile(tuple(globs))
    return lambda path: path in named or path.startswith(folders) or matches(path)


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
