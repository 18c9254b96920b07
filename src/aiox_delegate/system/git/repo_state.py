"""A repository's state outside its work tree: HEAD, refs, stashes, hooks and settings. And a guard against pushes."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from aiox_delegate.model.change import RepoState
from aiox_delegate.system.callers_sandbox import CLAUDES_IGNORE_RULE
from aiox_delegate.system.files import digest
from aiox_delegate.system.git import history
from aiox_delegate.system.git.runner import Git, split

BATCH_BRANCHES = "refs/heads/aiox/"
_WATCHED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/replace", "refs/stash")
_RISKY_SETTING = (
    r"core\.(hookspath|fsmonitor|pager|askpass|gitproxy|excludesfile|attributesfile|worktree|bare)"
    r"|(alias|filter|credential|include|includeif|url|pager|protocol|hook|sendemail)\..*"
    r"|(?!remote\.).*\.(\w*command|cmd|textconv|driver|program|external|editor|path|difffilter|templatedir|\w+hook)"
    r"|remote\..*(url|proxy|pack|push|mirror|vcs|pushdefault)|branch\..*remote|submodule\..*\.(url|update)"
    r"|http\.(.*\.)?(proxy\w*|ssl\w*|extraheader|cookiefile|curloptresolve)|lfs\..*url|status\.showuntrackedfiles"
)
_IDENTITY_SETTING = r"(user|author|committer)\.(name|email|signingkey)|commit\.gpgsign|gpg\.format"
OWN_SCOPES = ("local", "worktree")
_FORMAT_SETTINGS = ("core.repositoryformatversion", "extensions.")  # Putting these back can break git.
_LOCATIONS = ("core.hookspath", "core.excludesfile")
CONVERSION_DEFAULTS = {
    "core.autocrlf": "false",
    "core.eol": "native",
    "core.filemode": "true",
    "core.symlinks": "true",
    "core.ignorecase": "false",
    "core.precomposeunicode": "false",
    "core.attributesfile": "/dev/null",
}

_NOWHERE = "aiox-delegate-forbids-pushing://"
_VARIABLE = "GIT_CONFIG_PARAMETERS"
_HOSTED = r"(?:\w+://)?(?:[^@/]*@)?([^:/]+)(?::\d+)?[:/]/?(.+)"  # It captures the host and the path.


def start_reading(git: Git, since: RepoState | None = None) -> Callable[[], RepoState]:
    """Git lists the refs beside the caller, until the returned function is called."""
    refs = git.start("for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", *_WATCHED_REFS)
    settings, effective = _settings(split(git("config", "--list", "-z", "--show-scope")))
    git.note_settings(effective)
    wanted = (*CONVERSION_DEFAULTS, *_LOCATIONS, "filter.")
    conversion = {key: value for key, value in effective.items() if key.startswith(wanted)}

    def finish() -> RepoState:
        head, branch, facts = _refs(git, os.fsdecode(refs()).split("\n")[:-1])
        if since:
            facts |= _pushes(git, facts, since)
            facts = {key: value for key, value in facts.items() if key in since.facts or not _was_fetched(git, key)}
        facts |= {f"ref {name}": oid for name, oid in history.marker_refs(git).items()}
        # The places of the launch stay watched. A setting that leads elsewhere is reported itself.
        facts |= _files(git, since.conversion if since else conversion)
        if since:
            _overlook_claudes_rule(git, facts, since)
        merge = git.git_dir / "MERGE_HEAD"
        merging = tuple(merge.read_text(errors="replace").split()) if merge.is_file() else ()
        return RepoState(head=head, branch=branch, facts=facts | settings, conversion=conversion, merging=merging)

    return finish


def _files(git: Git, settings: dict[str, str]) -> dict[str, str]:
    facts = {}
    for path in _watched_files(git, settings):
        content = digest(path)
        if not content:
            continue
        fact = _file_fact(git, path)
        # claude's sandbox leaves empty placeholders, but a rebase's empty files do mean something.
        if path.stat().st_size or history.entry_of(git, fact):
            facts[fact] = content
    return facts


def _file_fact(git: Git, path: Path) -> str:
    is_near = path.is_relative_to(git.common_dir.parent)
    return f"file {os.path.relpath(path, git.common_dir) if is_near else path}"


def _overlook_claudes_rule(git: Git, facts: dict[str, str], since: RepoState) -> None:
    """A claude that calls us adds one line to the global ignore file. With only that, the file counts as unchanged."""
    path = exclude_files(git, since.conversion)[0]
    fact = _file_fact(git, path)
    at_launch = since.facts.get(fact)
    if facts.get(fact) in (None, at_launch):
        return
    before, rule, after = path.read_bytes().rpartition(CLAUDES_IGNORE_RULE)
    if not rule or after or before[-1:] not in (b"", b"\n"):
        return
    readings = (before, before.removesuffix(b"\n"))  # It may have put a line end before its rule.
    if at_launch is None and b"" in readings:
        del facts[fact]
    elif at_launch and at_launch.startswith(tuple(hashlib.sha256(each).hexdigest() for each in readings)):
        facts[fact] = at_launch


def _refs(git: Git, lines: list[str]) -> tuple[str | None, str | None, dict[str, str]]:
    """HEAD, its branch, and the facts."""
    facts: dict[str, str] = {}
    head = branch = None
    for line in lines:
        oid, _, name = line[1:].partition(" ")
        if line[0] == "*":
            head, branch = oid, name
        if name == "refs/stash":
            facts |= {f"stash {commit}": message for commit, message in history.reflog(git, name)}
        elif not name.startswith(BATCH_BRANCHES):
            facts[f"ref {name}"] = oid
    if head is None:
        head, branch = _unlisted_head(git)
    return head, branch, facts


def _unlisted_head(git: Git) -> tuple[str | None, str | None]:
    """A detached HEAD, as every worktree of ours has, or a branch that has no commit yet."""
    answer = git.text("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--", ok=(0, 128)).split("\n")
    if answer[1:2] == ["HEAD"]:
        return answer[0], None
    return git.resolve("HEAD"), git.branch()


def _settings(config: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The facts, and each setting's value in force. Harmless settings are facts too, so a reject can put them back."""
    values: dict[tuple[str, str], list[str]] = {}
    for scope, entry in zip(config[::2], config[1::2], strict=True):
        key, has_value, value = entry.partition("\n")
        if scope != "command":
            values.setdefault((scope, key), []).append(value if has_value else "true")
    facts = {}
    for (scope, key), listed in values.items():
        if scope in OWN_SCOPES and not key.startswith(_FORMAT_SETTINGS):
            facts[f"config {scope} {key}"] = json.dumps(listed)
        elif is_risky(key) or is_identity(key):  # The user's own files can hold tokens, and are never restored by us.
            facts[f"config {scope} {key}"] = hashlib.sha256(json.dumps(listed).encode()).hexdigest()
    return facts, {key: listed[-1] for (_, key), listed in values.items()}


def is_risky(setting: str) -> bool:
    """Whether it runs code, redirects a remote or hides files."""
    return re.fullmatch(_RISKY_SETTING, setting) is not None


def is_identity(setting: str) -> bool:
    """Whether it says who makes a commit, or how that is signed."""
    return re.fullmatch(_IDENTITY_SETTING, setting) is not None


def _pushes(git: Git, facts: dict[str, str], since: RepoState) -> dict[str, str]:
    """A fetch moves a remote-tracking ref too, and only the ref's log tells the two apart."""
    pushed = {key: value for key, value in since.facts.items() if key.startswith("pushed ")}
    for key, oid in facts.items():
        at_launch = since.facts.get(key)
        if not key.startswith("ref refs/remotes/") or at_launch == oid:
            continue
        ref = key.removeprefix("ref ")
        for commit, message in history.reflog(git, ref):
            if commit == at_launch:
                break
            if message == "update by push":
                pushed[f"pushed {ref}"] = oid
    return pushed


def _was_fetched(git: Git, fact: str) -> bool:
    """An editor that fetches in the background brings other people's tags."""
    fetched = git.git_dir / "FETCH_HEAD"
    tag = fact.removeprefix("ref refs/tags/")
    return tag != fact and fetched.exists() and os.fsencode(f"\ttag '{tag}' of ") in fetched.read_bytes()


def exclude_files(git: Git, settings: dict[str, str]) -> list[Path]:
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    own = os.path.expanduser(settings.get("core.excludesfile", default))
    return [git.root / own, git.common_dir / "info/exclude"]


def _watched_files(git: Git, settings: dict[str, str]) -> list[Path]:
    folder = git.root / os.path.expanduser(settings.get("core.hookspath") or "/dev/null")
    hooks = [*_files_at(git.common_dir / "hooks"), *(folder.iterdir() if folder.is_dir() else ())]
    progress = [git.git_dir / name for name in history.ENTRIES.intersection(os.listdir(git.git_dir))]
    return [
        *(path for path in hooks if path.suffix != ".sample"),
        *(path for entry in progress for path in _files_at(entry)),
        *(git.common_dir / name for name in ("info/attributes", "info/grafts", "objects/info/alternates")),
        git.git_dir / "info/sparse-checkout",
        *exclude_files(git, settings),
    ]


def _files_at(path: Path) -> list[Path]:
    return [Path(folder, name) for folder, _, names in os.walk(path) for name in names] or [path]


def pinned_conversion(launch: RepoState, now: RepoState) -> tuple[str, ...]:
    """Settings that undo later changes, so that no filter of the executor's runs and no setting hides an edit."""
    return tuple(
        f"{key}={launch.conversion.get(key, CONVERSION_DEFAULTS.get(key, ''))}"
        for key in launch.conversion | now.conversion
        if launch.conversion.get(key) != now.conversion.get(key) and key not in _LOCATIONS
    )


def push_guard_environment(states: dict[str, RepoState], root: Path, workdir: Path) -> dict[str, str]:
    """Git settings that turn away a push to the repository's own remotes, and not to those that a test suite makes."""
    settings: list[tuple[str, str]] = []
    for prefix, state in states.items():
        settings += _guard_settings(state, root / prefix, workdir)
    if not settings:
        return {}
    words = [f"{_quoted(key)}={_quoted(value)}" for key, value in settings]
    return {_VARIABLE: " ".join(filter(None, [os.environ.get(_VARIABLE), *words]))}


def _guard_settings(state: RepoState, root: Path, workdir: Path) -> Iterator[tuple[str, str]]:
    has_rewrites = any(fact.endswith(".pushinsteadof") for fact in state.facts)
    for fact, values in state.facts.items():
        remote, _, field = fact.removeprefix("config local ").rpartition(".")
        if not fact.startswith("config local remote.") or field not in ("url", "pushurl"):
            continue
        spellings = []
        for url in filter(None, json.loads(values)):
            spellings += _spellings(url, root, workdir)
        # Git skips `pushInsteadOf` for a remote that has a push URL of its own.
        rules = ["pushInsteadOf", "insteadOf"] if field == "pushurl" else ["pushInsteadOf"]
        for rule in rules:
            yield from ((f"url.{_NOWHERE}.{rule}", spelling) for spelling in dict.fromkeys(spellings))
        if has_rewrites:
            # A rule of the user's could win over ours. This setting holds in any repository with such a remote.
            yield f"{remote}.pushurl", _NOWHERE


def _spellings(url: str, root: Path, workdir: Path) -> list[str]:
    """The starts of the ways to name a remote."""
    path = (root / url.removeprefix("file://")).resolve()
    hosted = re.fullmatch(_HOSTED, url)
    forms = [url]
    if path.is_dir():
        forms += [str(path), f"file://{path}"]
        for base in (root, workdir):
            relative = os.path.relpath(path, base)
            forms += [relative, f"./{relative}", f"{base}/{relative}"]
    elif hosted:
        host, name = hosted.groups()
        forms += [f"https://{host}/{name}", f"ssh://git@{host}/{name}", f"git@{host}:{name}"]
    stems = [re.sub(r"(?<!/)\.git\Z", "", form.rstrip("/")) for form in forms]
    return [url, *stems]


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''").replace("!", "'\\!'") + "'"
