"""Which ignored files are protected: their content stays out of git's objects, and a private copy is kept."""

from collections.abc import Collection, Container
from functools import cache

from aiox_delegate.git import ignore
from aiox_delegate.model.scope import literal_start, matcher
from aiox_delegate.model.untracked import holds_secrets, is_generated


def is_protected(path: str, patterns: tuple[str, ...], files: Container[str]) -> bool:
    if not (holds_secrets(path) or matcher(patterns, caseless=True)(path)):
        return False
    # Installed packages hold sample keys, so only a pattern that points into them protects one of their files.
    return not is_generated(path, files) or matcher(_pointing(patterns), caseless=True)(path)


@cache
def _pointing(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(pattern for pattern in patterns if literal_start(pattern))


def to_copy(files: Collection[str], ignored: set[str], patterns: tuple[str, ...], also: Collection[str]) -> list[str]:
    """The ignored files of which reject needs a copy: the protected ones, and those of `also`."""
    folders = [entry for entry in ignored if entry.endswith("/")]
    searched = [folder for folder in folders if not is_generated(folder, files)]
    starts = (*searched, *map(literal_start, _pointing(patterns)))
    candidates = [path for path in sorted(ignored) if path in files]
    if starts:
        candidates += [path for path in files if path.startswith(starts) and path not in ignored]
    protected = [path for path in candidates if is_protected(path, patterns, files)]
    return [path for path in (*protected, *also) if path in files and ignore.covering(path, ignored)]
