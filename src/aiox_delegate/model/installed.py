"""Installed dependencies and their manifests, known by their paths."""

import re
from collections.abc import Container, Iterable

from aiox_delegate.model.untracked import outermost

_STORED_RESULT = re.compile(r"node_modules/\.(?:cache|tmp)/[^/]*(?:lint|prettier|jest|babel|turbo|\bnx\b|tsbuildinfo)")
_MANIFEST = re.compile(
    r"(?:^|/)(?:package(?:-lock)?\.json|npm-shrinkwrap\.json|pnpm-(?:lock|workspace)\.yaml|bun\.lockb?|[^/]+\.lock"
    r"|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|tox\.ini|noxfile\.py|pylock[^/]*\.toml|environment\.ya?ml"
    r"|[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in)|requirements/[^/]+|composer\.json|Gemfile|go\.(?:mod|sum))\Z"
)


def dependency_folders(paths: Iterable[str], files: Container[str]) -> list[str]:
    """The outermost folders of installed packages that hold these paths. `files` is all that the tree holds."""
    found: dict[str, None] = {}
    last = "\0"
    environments: dict[str, str | None] = {}
    for path in paths:
        if path.startswith(last):
            continue
        folder = path[: path.rfind("/") + 1]
        if folder not in environments:
            environments[folder] = outermost("dependency", folder, files)
        if environment := environments[folder]:
            found[environment] = None
            last = environment
    return sorted(found)


def is_tool_output(path: str) -> bool:
    """Whether this lies in a cache, such as a tool writes into a dependency folder while it runs."""
    return outermost("cache", path, ()) is not None


def is_stored_result(path: str) -> bool:
    """Whether this is what a linter or a compiler has kept among the packages, about whichever code it last saw."""
    return _STORED_RESULT.search(path) is not None


def declares_dependencies(path: str) -> bool:
    """Whether this is a manifest or a lock file."""
    return _MANIFEST.search(path) is not None
