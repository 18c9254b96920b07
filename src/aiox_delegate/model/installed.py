"""Installed dependencies and their manifests, known by their paths."""

import re
from collections.abc import Container, Iterable

_FOLDER = re.compile(r"(?:^|/)(?:node_modules|\.tox|\.nox|__pypackages__)/")
_VENV_MARKER = "pyvenv.cfg"
# What a tool writes into a dependency folder while it runs.
_TOOL_OUTPUT = re.compile(r"(?:^|/)(?:__pycache__|node_modules/\.(?:cache|vite|vite-temp|vitest|tmp))/")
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
            environments[folder] = _outermost(folder, files)
        if outermost := environments[folder]:
            found[outermost] = None
            last = outermost
    return sorted(found)


def _outermost(folder: str, files: Container[str]) -> str | None:
    named = _FOLDER.search(folder)
    end = 0
    while end := folder.find("/", end) + 1:
        if (named and end == named.end()) or folder[:end] + _VENV_MARKER in files:
            return folder[:end]
    return None


def is_tool_output(path: str) -> bool:
    return _TOOL_OUTPUT.search(path) is not None


def declares_dependencies(path: str) -> bool:
    """Whether this is a manifest or a lock file."""
    return _MANIFEST.search(path) is not None
