"""What an untracked file is, by its path: a cache, build output, an installed dependency, a secret, or the user's data.

| Kind         | What brings it back                  | Given to a check | Kept for a reject |
| ------------ | ------------------------------------ | ---------------- | ----------------- |
| `cache`      | its tool, whenever that runs         | no               | no                |
| `build`      | a build, when somebody asks for one  | yes              | its data files    |
| `dependency` | an install                           | yes              | no                |
| `data`       | nothing                              | yes              | yes               |

Paths start at the repository's root, and a folder's ends in a slash. `files` answers whether the tree holds a file.
"""

import re
from collections.abc import Container, Iterable, Iterator
from typing import Literal

from msgspec import Struct

Kind = Literal["cache", "build", "dependency", "data"]


_GRADLE = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
_NODE = "package.json deno.json"
_ANY_PROJECT = f"""{_GRADLE} {_NODE} pyproject.toml setup.py setup.cfg Cargo.toml go.mod pom.xml composer.json Gemfile
pubspec.yaml CMakeLists.txt meson.build Makefile GNUmakefile"""
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta/history")

_CACHE_FILE = re.compile(
    r"(?:^|/)(?:__pycache__/[^/]+\.pyc|\.coverage(?:\.[^/]+\.(?:pid)?\d+\.\w+(?:\.H\w+h)?)?|\.(?:es|style)lintcache"
    r"|\.DS_Store|[^/]+\.(?:tsbuildinfo|aiox-partial))\Z"
)
_DATA_FILE = re.compile(
    r"(?i)\.(?:[ct]sv|jsonl|ndjson|xlsx?|ods|parquet|feather|db|sqlite3?|duckdb|dump|npy|npz|pkl|h5|pth?|ckpt"
    r"|safetensors)(?:-wal|\.gz)?\Z"
)
_SECRET_STARTS = (".env", "id_rsa", "id_ecdsa", "id_ed25519")
_SECRET_ENDS = (".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore")
_SECRET_NAMES = ".npmrc .pypirc .netrc credentials.json secrets.json secrets.toml secrets.yaml secrets.yml".split()

_STORED_RESULT = re.compile(r"node_modules/\.(?:cache|tmp)/[^/]*(?:lint|prettier|jest|babel|turbo|\bnx\b|tsbuildinfo)")
_MANIFEST = (
    r"(?:^|/)(?:package(?:-lock)?\.json|npm-shrinkwrap\.json|pnpm-(?:lock|workspace)\.yaml|bun\.lockb?|[^/]+\.lock"
    r"|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|tox\.ini|noxfile\.py|pylock[^/]*\.toml|environment\.ya?ml"
    r"|[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in)|requirements/[^/]+|composer\.json|Gemfile|go\.(?:mod|sum))\Z"
)


class _FolderRow(Struct, frozen=True):
    kind: Kind
    names: str  # A name may have two parts, as `vendor/bundle` does.
    markers: str = ""  # One of these files must lie beside the folder. A name that only tools use needs none.
    never_lands: bool = False  # It is no part of a change, even if git does not ignore it.
    is_keyed: bool = False  # Its tool keys it by all of its inputs, so it may outlive the tree that it was made from.
    may_hold_reports: bool = True  # False for large folders to which no test runner writes.


# The first row that fits a folder gives its kind. A folder that fits none is data, since that guess loses nothing.
_TABLE = (
    _FolderRow("cache", ".pytest_cache .ruff_cache .hypothesis .nyc_output", never_lands=True),
    _FolderRow("cache", ".mypy_cache", never_lands=True, is_keyed=True),
    _FolderRow("cache", ".turbo .parcel-cache .gradle .husky/_ .claude/.cc-writes", never_lands=True),
    _FolderRow("cache", "__pycache__", is_keyed=True, may_hold_reports=False),
    _FolderRow("cache", "node_modules/.cache node_modules/.vite node_modules/.vite-temp node_modules/.vitest"),
    _FolderRow("cache", "node_modules/.tmp .angular/cache"),
    _FolderRow("cache", "target", "Cargo.toml", is_keyed=True),
    _FolderRow("cache", "target/debug/deps target/release/deps", "Cargo.toml", may_hold_reports=False),
    _FolderRow("cache", "target", "pom.xml build.sbt project.clj"),
    _FolderRow("cache", "build", _GRADLE),
    _FolderRow("cache", "tmp/cache", "Gemfile"),
    _FolderRow("build", "*.egg-info", never_lands=True),
    _FolderRow("build", ".next .nuxt .svelte-kit .dart_tool .direnv htmlcov cmake-build-debug cmake-build-release"),
    _FolderRow("build", "build dist .cache", _ANY_PROJECT),
    _FolderRow("build", "out", f"{_GRADLE} {_NODE} pom.xml CMakeLists.txt"),
    _FolderRow("build", "coverage .output", f"{_NODE} Gemfile"),
    _FolderRow("build", "_build", "mix.exs rebar.config dune-project conf.py Makefile"),
    _FolderRow("build", ".build", "Package.swift"),
    _FolderRow("build", "obj bin/Debug bin/Release", "obj/project.assets.json"),
    _FolderRow("dependency", "node_modules", never_lands=True, may_hold_reports=False),
    _FolderRow("dependency", ".tox .nox", never_lands=True),
    _FolderRow("dependency", ".venv", ".venv/pyvenv.cfg", never_lands=True, may_hold_reports=False),
    _FolderRow("dependency", "venv", "venv/pyvenv.cfg", never_lands=True, may_hold_reports=False),
    _FolderRow("dependency", "site-packages", may_hold_reports=False),
    _FolderRow("dependency", "__pypackages__ .pnpm-store .yarn/cache .yarn/unplugged"),
    _FolderRow("dependency", ".terraform/providers .terraform/modules"),
    _FolderRow("dependency", "vendor", "go.mod composer.json Cargo.toml"),
    _FolderRow("dependency", "vendor/bundle", "Gemfile"),
    _FolderRow("dependency", "Pods", "Podfile"),
)
# An environment may have any name, so it is known by a file inside it.
_ENVIRONMENT = _FolderRow("dependency", "")
_DATA = _FolderRow("data", "")


def _rows_by_last_name() -> dict[str, list[tuple[str, _FolderRow]]]:
    rows: dict[str, list[tuple[str, _FolderRow]]] = {}
    for row in _TABLE:
        for name in row.names.split():
            rows.setdefault(name.rpartition("/")[2], []).append((name, row))
    return rows


_ROWS = _rows_by_last_name()


def kind_of_folder(folder: str, files: Container[str]) -> Kind:
    """By its own name, whatever holds it."""
    return _row_of(folder, files).kind


def outermost(kind: Kind, path: str, files: Container[str]) -> str | None:
    """The first folder of this kind on the way to the path."""
    return next((folder for folder in _folders_of(path) if kind_of_folder(folder, files) == kind), None)


def is_generated(path: str, files: Container[str]) -> bool:
    """Whether a tool wrote this: it is a cache, or lies in a folder that is not data."""
    if _CACHE_FILE.search(path):
        return True
    return any(kind_of_folder(folder, files) != "data" for folder in _folders_of(path))


def never_lands(path: str, files: Container[str]) -> bool:
    """Whether this is on the closed list of untracked files that are no part of a change."""
    if any(_row_by_name(folder, files).never_lands for folder in _folders_of(path)):
        return True
    return _CACHE_FILE.search(path) is not None


def is_keyed_cache(folder: str, files: Container[str]) -> bool:
    """Whether one tree's checks may leave this folder for another's."""
    return _row_of(folder, files).is_keyed


def may_hold_reports(folder: str, files: Container[str]) -> bool:
    """Whether it is worth searching for what a test runner or a coverage tool wrote."""
    return _row_of(folder, files).may_hold_reports and not f"/{folder}".endswith(("/.git/", "/.aiox/"))


def may_hold_data(folder: str, files: Container[str]) -> bool:
    """Whether this is taken for build output only because a manifest lies beside it."""
    row = _row_of(folder, files)
    return row.kind == "build" and bool(row.markers)


def is_named_as_data(path: str) -> bool:
    return _DATA_FILE.search(path) is not None


def may_be_generated(name: str) -> bool:
    """Whether tools give a folder this name. It is a guess, for where a wrong one loses nothing."""
    return any(known == name for known, _ in _ROWS.get(name, ()))


def _folders_of(path: str) -> Iterator[str]:
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]


def _row_of(folder: str, files: Container[str]) -> _FolderRow:
    row = _row_by_name(folder, files)
    if row is _DATA and any(folder + marker in files for marker in _ENVIRONMENT_MARKERS):
        return _ENVIRONMENT
    return row


def _row_by_name(folder: str, files: Container[str]) -> _FolderRow:
    last_name = folder[:-1].rpartition("/")[2]
    if last_name.endswith(".egg-info"):
        return _ROWS["*.egg-info"][0][1]
    for name, row in _ROWS.get(last_name, ()):
        if not f"/{folder}".endswith(f"/{name}/"):
            continue
        parent = folder.removesuffix(f"{name}/")
        if not row.markers or any(parent + marker in files for marker in row.markers.split()):
            return row
    return _DATA


def is_bytecode(path: str) -> bool:
    return path.endswith(".pyc") and "__pycache__/" in path


def holds_secrets(path: str) -> bool:
    """Whether the name is one that people give to an ignored file of secrets."""
    name = path.rpartition("/")[2].lower()
    return name.startswith(_SECRET_STARTS) or name.endswith(_SECRET_ENDS) or name in _SECRET_NAMES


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
    return re.search(_MANIFEST, path) is not None
