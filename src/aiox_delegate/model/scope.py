"""Which paths a task may touch."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import bracex
from msgspec import Struct
from wcmatch import glob

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.text import composed, folded

STANDING = (".aiox/", ".agent/tasks/", ".agent/artifacts/")
MAX_EXPANSIONS = 500

TEST_RUNNER_SETTINGS = (
    r"\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc|\.(?:mocha|nyc|c8|tap)rc[\w.]*|mocha\.opts"
    r"|(?:jest|vitest|playwright|cypress|ava|karma|wdio|nyc)(?:[.-][\w-]+)?\.(?:conf|config|workspace)\.[\w.]+"
    r"|jest-\w+\.json|jasmine\.json|nextest\.toml|testng\.xml|junit-platform\.properties|phpunit\.xml(?:\.dist)?"
    r"|\.rspec"
)
LINTER_SETTINGS = (
    r"\.eslint(?:rc[\w.]*|ignore)|eslint\.config\.\w+|biome\.jsonc?|tsconfig[\w.]*\.json|\.?ruff\.toml|\.flake8"
    r"|\.?mypy\.ini|\.?pylintrc|pyrightconfig\.json|\.golangci\.\w+|\.rubocop(?:_todo)?\.yml"
)
# What decides how work is done and checked. Each is the name of a file or folder, at any depth.
STEERING = {
    "CI settings": (
        r"\.(?:github|gitlab|gitea|forgejo|circleci|buildkite|woodpecker|teamcity|semaphore|tekton|ci)|^ci"
        r"|\.(?:gitlab-ci|travis|drone|cirrus|woodpecker)\.ya?ml|[^/]+\.gitlab-ci\.ya?ml|Jenkinsfile[^/]*|CODEOWNERS"
        r"|\.?(?:azure-pipelines|bitbucket-pipelines|appveyor|cloudbuild|buildspec|codecov)(?:[.-][\w-]+)?\.ya?ml"
        r"|\.azure-?(?:pipelines|devops)"
    ),
    "git hooks": (
        r"\.husky|\.?git[-_]?hooks|\.hooks|\.?lefthook(?:-local)?(?:\.(?:ya?ml|toml|jsonc?))?|\.overcommit\.yml"
        r"|\.pre-commit-config\.ya?ml|prek\.toml|\.?simple-git-hooks\.(?:[cm]?js|json)"
        r"|\.(?:husky|lintstaged|commitlint)rc[\w.]*|(?:husky|lint-staged|commitlint)\.config\.\w+"
        r"|(?:pre-(?:commit|push|rebase)|(?:prepare-)?commit-msg|post-(?:commit|checkout|merge))(?:\.sh)?$"
    ),
    "a test runner's settings": (
        rf"{TEST_RUNNER_SETTINGS}|(?:jest|vitest)\.(?:config|projects)[\w.-]+|bunfig\.toml|\.simplecov|\.cargo"
        r"|[^/]+\.runsettings|\.?tarpaulin\.toml"
    ),
    "a linter's settings": (
        rf"{LINTER_SETTINGS}|[jt]sconfig[\w.-]*\.json|\.(?:prettier|\w+lint|jshint|xo-config)(?:rc|ignore)?(?:[.-][\w.-]+)?"
        r"|(?:prettier|\w+lint|xo)\.config\.[\w.]+|\.?(?:clippy|rustfmt|ty|pyrefly)\.toml|\.(?:isort\.cfg|bandit)"
        r"|\.standard(?:_todo)?\.yml|\.clang-(?:tidy|format)|\.editorconfig|staticcheck\.conf|\.credo\.exs"
        r"|(?:phpstan|psalm|\.?phpcs|checkstyle|detekt)\.(?:neon|xml|yml)(?:\.dist)?|analysis_options\.yaml"
    ),
    "instructions for agents": (
        r"(?:AGENTS?|CLAUDE|GEMINI|QWEN|WARP|CRUSH)(?:\.local|\.override)?\.md|copilot-instructions\.md|\.mcp\.json"
        r"|\.(?:agents?|ai|aio[sx](?:-core)?|claude|codex|cursor|gemini|opencode|windsurf|roo|kiro|junie|continue|qwen)"
        r"|\.(?:amazonq|augment|trae|specify|taskmaster|planning|beads|vscode/mcp\.json|roomodes|goosehints|aider[\w.]*)"
        r"|\.(?:cursor|windsurf|cline|roo)?rules|opencode\.jsonc?|[._]bmad[\w-]*|^(?:bmad(?:-core)?|openspec|backlog)"
    ),
}


class Scope(Struct, frozen=True, kw_only=True):
    """Patterns are anchored at the repository's root: see `anchor`."""

    allowed: tuple[str, ...]
    companions: tuple[str, ...] = ()  # Allowed too, but shared by all tasks, so they keep none from running.
    forbidden: tuple[str, ...] = ()
    framework: tuple[str, ...] = ()  # AIOX's protected paths, less its exceptions.
    framework_exceptions: tuple[str, ...] = ()
    caseless: bool = False  # On a disk that ignores case, `SRC/a.py` is `src/a.py`.
    # Only these patterns reach a file that steers the work. They are the task's own, and those of the configuration
    # that name such a file. With None, every allowed pattern does.
    explicit: tuple[str, ...] | None = None
    instructions: tuple[str, ...] = ()  # This project's stories and rules, which steer it too.

    def forbids(self, path: str) -> bool:
        if self._matches(self.forbidden, path):
            return True
        return self._matches(self.framework, path) and not self._matches(self.framework_exceptions, path)

    def objection(self, path: str) -> str | None:
        if self.forbids(path):
            return "forbidden"
        if not self._matches(self.allowed + self.companions, path):
            return "outside the allowed paths"
        kind = None if self.is_explicit(path) else self.steering_kind(path)
        return f"only a task that allows this path itself may change {kind}" if kind else None

    def is_explicit(self, path: str) -> bool:
        return self.explicit is None or self._matches(self.explicit, path)

    def steering_kind(self, path: str) -> str | None:
        if self._matches(self.instructions, path):
            return "instructions for agents"
        return steers(path, caseless=self.caseless)

    def _matches(self, patterns: tuple[str, ...], path: str) -> bool:
        return matcher(patterns, caseless=self.caseless)(path)


def steers(path: str, *, caseless: bool = False) -> str | None:
    """Which of STEERING the path is, if any."""
    for kind, names in STEERING.items():
        if re.search(rf"(?:^|/)(?:{names})(?:/|$)", path, re.IGNORECASE if caseless else 0):
            return kind
    return None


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
    compiled = glob.compile(globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE, limit=0)
    # A regular expression's `$` would let a trailing line feed in a name pass unseen.
    return lambda path: compiled.match(path.replace("\n", "\r"))


def unwritable(allowed: Sequence[str], forbidden: Sequence[str]) -> list[str]:
    """The allowed entries, as written, of which Forbidden leaves nothing."""
    if not forbidden:
        return []
    forbids = matcher(anchor(forbidden, forbidding=True))
    return [entry for entry in allowed if all(is_covered(each, forbids) for each in anchor([entry]))]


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
