"""The scope that `init` proposes: where a feature's source, tests, documents and manifests lie.

The patterns need not avoid CI, hooks, settings or agents' instructions: `Scope` keeps a default scope from those.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from aiox_delegate.model.scope import steers
from aiox_delegate.model.untracked import declares_dependencies

_SOURCE_SUFFIXES = frozenset(
    "py pyi js jsx mjs cjs ts tsx mts cts vue svelte astro go rs rb erb java kt kts scala groovy cs fs vb razor php "
    "swift m mm c h cc cpp hpp dart ex exs erl hs ml clj lua zig sol sql prisma graphql proto html css scss sass less "
    "r jl feature".split()
)
_DOCUMENT_SUFFIXES = frozenset("md mdx rst adoc".split())
_FEATURE_FILE = (
    r"Cargo\.toml|go\.work(?:\.sum)?|pom\.xml|(?:build|settings)\.gradle|pubspec\.yaml|(?:deno|jsr)\.jsonc?|MANIFEST\.in"
    r"|CMakeLists\.txt|meson\.build|.*\.(?:[cf]sproj|slnx?|gemspec|cabal)|(?i:readme)\b.*|mkdocs\.ya?ml"
    r"|\.(?:git|npm|docker)ignore|.*[.-](?:example|sample)(?:\.\w+)?"
)
# The first dependency brings a lock file. Of each manifest's, the first is the one that is written by default.
_LOCK_FILES = {
    "package.json": ("package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"),
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock"),
    "Cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum",),
}
# A project's first test or document needs a folder too.
_FIRST_FOLDERS = {"tests": ("test", "spec", "__tests__"), "docs": ("doc", "documentation", "website")}
# Tooling, deployment and other people's code. These are allowed only where the project's features do touch them.
_SELDOM_TOUCHED = frozenset(
    "scripts script tools tooling bin hack gradle docker deploy deployment infra infrastructure terraform k8s helm "
    "ansible vendor third_party node_modules venv coverage htmlcov tmp".split()
)
_CHANGELOG = r"(?i)(?:change_?log|changes|history|news|release[-_]notes)(?:\.(?:md|rst|txt|adoc))?"
_FRAGMENT_FOLDERS = ("changelog.d", "newsfragments")
_CHORE = re.compile(r"(?i)(?:chore|ci|build|style|revert|merge)\b")
_MOST_FILES_OF_A_FEATURE = 40
_FEATURES_FOR_A_HABIT = 2


def default_scope(files: Iterable[str], history: Iterable[tuple[str, Sequence[str]]] = ()) -> list[str]:
    """`files` are the project's, from its folder. `history` has the subject and the paths of its latest commits."""
    places = {_place(file) for file in files if not steers(file)}
    habits = _habits(history)
    patterns = _not_there_yet(places)
    for place in places:
        suffix = _suffix(place)
        if place.endswith("/"):
            is_usual = not place.startswith(".") and place[:-1].lower() not in _SELDOM_TOUCHED
            if is_usual or place in habits:
                patterns.add(f"{place}**")
        elif suffix in _SOURCE_SUFFIXES | _DOCUMENT_SUFFIXES:
            patterns.add(f"*.{suffix}")
        elif declares_dependencies(place) or re.fullmatch(_FEATURE_FILE, place) or place in habits:
            patterns.add(place)
    return sorted(patterns, key=lambda pattern: ("/" not in pattern, pattern))


def _place(path: str) -> str:
    """The file at the top of the project, or the folder there with its slash."""
    return "".join(path.partition("/")[:2])


def _suffix(path: str) -> str:
    stem, _, suffix = path.rpartition(".")
    return suffix if stem and not stem.startswith(".") else ""


def _habits(history: Iterable[tuple[str, Sequence[str]]]) -> set[str]:
    """The places that the project's features touch again and again. A feature changes source in a usual place."""
    touched: Counter[str] = Counter()
    for subject, paths in history:
        own = [path for path in paths if not steers(path)]
        usual = [path for path in own if path.partition("/")[0] not in _SELDOM_TOUCHED]
        has_source = any(_suffix(path).lower() in _SOURCE_SUFFIXES for path in usual)
        if has_source and len(paths) <= _MOST_FILES_OF_A_FEATURE and not _CHORE.match(subject):
            touched.update({_place(path) for path in own})
    return {place for place, count in touched.items() if count >= _FEATURES_FOR_A_HABIT}


def _not_there_yet(places: set[str]) -> set[str]:
    patterns = {"*.md", ".gitignore"}
    for folder, others in _FIRST_FOLDERS.items():
        if places.isdisjoint(f"{name}/" for name in others):
            patterns.add(f"{folder}/**")
    for manifest, locks in _LOCK_FILES.items():
        if manifest in places and places.isdisjoint(locks):
            patterns.add(locks[0])
    return patterns


def companions(files: Iterable[str]) -> list[str]:
    """What nearly every change also touches: the changelog, or the folder of its fragments."""
    found: dict[str, None] = {}
    for file in files:
        first, slash, _ = file.partition("/")
        if not slash and re.fullmatch(_CHANGELOG, first):
            found[first] = None
        elif first in _FRAGMENT_FOLDERS:
            found[f"{first}/**"] = None
        elif first == ".changeset":
            found[".changeset/*.md"] = None
    return list(found)
