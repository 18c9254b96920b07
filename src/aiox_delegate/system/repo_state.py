"""A repository's state outside its work tree: HEAD, refs, stashes, hooks, settings and the index."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from aiox_delegate.model.change import RepoState
from aiox_delegate.system.git import Git, split
from aiox_delegate.system.keeping import digest

BATCH_BRANCHES = "refs/heads/aiox/"
_WATCHED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/replace", "refs/stash")
_WATCHED_SETTING = re.compile(
    r"core\.(hookspath|fsmonitor|sshcommand|editor|pager|askpass|gitproxy|excludesfile|attributesfile|worktree|bare"
    r"|alternaterefscommand)|(alias|filter|credential|include|includeif|url|pager|http|protocol|hook|sendemail)\..*"
    r"|(?!remote\.).*\.(command|cmd|textconv|driver|program|external|editor|path|difffilter|templatedir|\w+hook)"
    r"|remote\..*(url|proxy|pack|push|mirror|vcs|pushdefault)|branch\..*remote|submodule\..*\.(url|update)"
    r"|status\.showuntrackedfiles"
)
CONVERSION_DEFAULTS = {
    "core.autocrlf": "false",
    "core.eol": "native",
    "core.filemode": "true",
    "core.symlinks": "true",
    "core.ignorecase": "false",
    "core.attributesfile": "/dev/null",
}


def start_reading(git: Git, since: RepoState | None = None) -> Callable[[], RepoState]:
    """Git works beside the caller until the returned function is called."""
    settings = git.start("config", "--list", "-z", "--show-scope")
    refs = git.start("for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", *_WATCHED_REFS)
    return lambda: _read(git, split(settings()), os.fsdecode(refs()).split("\n")[:-1], since)


def _read(git: Git, config: list[str], ref_lines: list[str], since: RepoState | None) -> RepoState:
    facts: dict[str, str] = {}
    head = branch = None
    for line in ref_lines:
        oid, _, name = line[1:].partition(" ")
        if line[0] == "*":
            head, branch = oid, name
        elif name == "refs/stash":
            facts |= {f"stash {commit}": message for commit, message in reflog(git, name)}
        if name != "refs/stash" and not name.startswith(BATCH_BRANCHES):
            facts[f"ref {name}"] = oid
    if head is None:
        head, branch = git.resolve("HEAD"), git.text("symbolic-ref", "-q", "HEAD", ok=(0, 1)) or None
    if since:
        facts |= _pushes(git, facts, since)
        facts = {key: value for key, value in facts.items() if key in since.facts or not _was_fetched(git, key)}

    values: dict[tuple[str, str], list[str]] = {}
    for scope, entry in zip(config[::2], config[1::2], strict=True):
        key, has_value, value = entry.partition("\n")
        if scope != "command":
            values.setdefault((scope, key), []).append(value if has_value else "true")
    for (scope, key), listed in values.items():
        if _WATCHED_SETTING.fullmatch(key):
            text = json.dumps(listed)  # The user's own files can hold tokens, and are never restored by us.
            facts[f"config {scope} {key}"] = text if scope == "local" else hashlib.sha256(text.encode()).hexdigest()
    effective = {key: listed[-1] for (_, key), listed in values.items()}
    for path in _watched_files(git, effective):
        if content := digest(path):
            facts[f"file {os.path.relpath(path, git.common_dir) if _is_near(git, path) else path}"] = content
    kept = (*CONVERSION_DEFAULTS, "core.excludesfile", "filter.")
    conversion = {key: value for key, value in effective.items() if key.startswith(kept)}
    return RepoState(head=head, branch=branch, facts=facts, conversion=conversion)


def reflog(git: Git, ref: str) -> list[tuple[str, str]]:
    fields = split(git("log", "-g", "-z", "--no-show-signature", "--format=%H%x00%gs", ref, "--"))
    return list(zip(fields[::2], fields[1::2], strict=True))


def _is_near(git: Git, path: Path) -> bool:
    return path.is_relative_to(git.common_dir.parent)


def _pushes(git: Git, facts: dict[str, str], since: RepoState) -> dict[str, str]:
    """A fetch moves a remote-tracking ref too. Only its log tells them apart."""
    pushed = {key: value for key, value in since.facts.items() if key.startswith("pushed ")}
    for key, oid in facts.items():
        if key.startswith("ref refs/remotes/") and since.facts.get(key) != oid:
            for commit, message in reflog(git, key[4:]):
                if commit == since.facts.get(key):
                    break
                if message == "update by push":
                    pushed[f"pushed {key[4:]}"] = oid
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
    folders = {git.common_dir / "hooks", git.root / os.path.expanduser(settings.get("core.hookspath") or "/dev/null")}
    hooks = [path for folder in folders if folder.is_dir() for path in folder.iterdir() if path.suffix != ".sample"]
    others = [git.common_dir / name for name in ("info/attributes", "info/grafts", "objects/info/alternates")]
    return [*hooks, *others, *exclude_files(git, settings)]


def pinned_conversion(launch: RepoState, now: RepoState) -> tuple[str, ...]:
    """Settings that undo later changes, so that no filter of the executor's runs and no setting hides an edit."""
    return tuple(
        f"{key}={launch.conversion.get(key, CONVERSION_DEFAULTS.get(key, ''))}"
        for key in launch.conversion | now.conversion
        if launch.conversion.get(key) != now.conversion.get(key)
    )


def checked_out_branches(git: Git) -> set[str]:
    """Those of every work tree, in which their users may be committing."""
    heads = [git.common_dir / "HEAD", *git.common_dir.glob("worktrees/*/HEAD")]
    return {os.fsdecode(head.read_bytes()).removeprefix("ref:").strip() for head in heads if head.is_file()}


LIST_INDEX = ("ls-files", "-z", "--stage", "-v")


def index_stamp(git: Git) -> str:
    try:
        info = (git.git_dir / "index").stat()
    except FileNotFoundError:
        return ""
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def index_entries(listing: bytes) -> dict[str, str]:
    """Path to `FLAG MODE ID STAGE`, with one such line for each side of a conflict."""
    entries: dict[str, str] = {}
    for line in split(listing):
        entry, _, path = line.partition("\t")
        entries[path] = f"{entries[path]}\n{entry}" if path in entries else entry
    return entries
