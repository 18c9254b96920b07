"""The scope that `init` proposes: the folders that hold a project's source and tests, and nothing that steers it."""

import posixpath
import re
from collections.abc import Iterable

_SOURCE_SUFFIXES = frozenset(
    "py pyi js jsx mjs cjs ts tsx mts cts vue svelte astro go rs rb erb java kt kts scala groovy cs fs vb razor php "
    "swift m mm c h cc cpp hpp dart ex exs erl hs ml clj lua zig sol sql prisma graphql proto html css scss sass less "
    "r jl feature".split()
)
_MANIFESTS = re.compile(
    r"package\.json|pyproject\.toml|setup\.py|requirements\.txt|go\.mod|Cargo\.toml|Gemfile|composer\.json|pom\.xml"
    r"|build\.gradle(?:\.kts)?|pubspec\.yaml|mix\.exs|Package\.swift|deno\.json|.*\.[cf]sproj"
)
# CI, tooling, agents' configuration, documents and other people's code. So is any folder that starts with a dot.
_NOT_SOURCE = frozenset(
    "ci scripts script tools tooling bin hack gradle docker deploy deployment infra infrastructure terraform k8s helm "
    "githooks _bmad _bmad-output bmad bmad-core web-bundles squads expansion-packs openspec backlog docs doc "
    "documentation vendor third_party node_modules venv dist build out target coverage htmlcov tmp".split()
)
_TOOLING_FILE = re.compile(
    r"\..*|.*[.-](?:config|conf|setup|workspace)\..*|.*\.gradle\.kts|.*-env\.d\.ts|Package\.swift|mix\.exs|build\.rs"
    r"|(?i:setup|conftest|noxfile|fabfile|manage|gulpfile|gruntfile)\..*"
)
_CHANGELOG = re.compile(r"(?i)(?:change_?log|changes|history|news|release[-_]notes)(?:\.(?:md|rst|txt|adoc))?")
_FRAGMENT_FOLDERS = ("changelog.d", "newsfragments")
_MOST_LOOSE_FILES = 5
_DEEPEST_PACKAGE = 4


def default_scope(files: Iterable[str]) -> list[str]:
    """`files` are the project's, from its folder. A package inside it gives its own folders, and not its manifest."""
    return _patterns("", [file.split("/") for file in files], depth=0)


def _by_subfolder(files: list[list[str]]) -> dict[str, list[list[str]]]:
    """The files of each folder that may hold source. Each file is given as the parts of its path."""
    children: dict[str, list[list[str]]] = {}
    for name, *rest in files:
        if rest and not name.startswith(".") and name.lower() not in _NOT_SOURCE:
            children.setdefault(name, []).append(rest)
    return children


def _patterns(folder: str, files: list[list[str]], depth: int) -> list[str]:
    patterns = []
    for name, inside in sorted(_by_subfolder(files).items()):
        path = posixpath.join(folder, name)
        if depth < _DEEPEST_PACKAGE and _holds_a_package(name, inside):
            patterns += _patterns(path, inside, depth + 1)
        elif any(_is_source(parts[-1]) for parts in inside):
            patterns.append(f"{path}/**")
    loose = [parts[0] for parts in files if len(parts) == 1 and _is_source(parts[0])]
    return patterns + [posixpath.join(folder, pattern) for pattern in _loose_patterns(loose)]


def _holds_a_package(name: str, files: list[list[str]]) -> bool:
    """A manifest deep under `tests` is only a fixture."""
    deepest = 1 if name.lower() in ("test", "tests", "spec") else 3
    return any(len(parts) <= deepest and _MANIFESTS.fullmatch(parts[-1]) for parts in files)


def _is_source(name: str) -> bool:
    return name.rpartition(".")[2].lower() in _SOURCE_SUFFIXES and "." in name


def _loose_patterns(names: list[str]) -> list[str]:
    """Source files beside a manifest. A wildcard stands for them only where it takes in no tool's settings."""
    by_suffix: dict[str, list[str]] = {}
    for name in sorted(names):
        by_suffix.setdefault(name.rpartition(".")[2], []).append(name)
    patterns = []
    for suffix, group in by_suffix.items():
        own = [name for name in group if not _TOOLING_FILE.fullmatch(name)]
        if own == group and (suffix in ("go", "cs") or len(own) > _MOST_LOOSE_FILES):
            patterns.append(f"*.{suffix}")
        else:
            patterns += own
    return patterns


def companions(files: Iterable[str]) -> list[str]:
    """What nearly every change also touches: the changelog, or the folder of its fragments."""
    found: dict[str, None] = {}
    for file in files:
        first, slash, _ = file.partition("/")
        if not slash and _CHANGELOG.fullmatch(first):
            found[first] = None
        elif first in _FRAGMENT_FOLDERS:
            found[f"{first}/**"] = None
        elif first == ".changeset":
            found[".changeset/*.md"] = None
    return list(found)
