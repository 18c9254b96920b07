"""Commits of given entries and nothing else, made as the user would make them: with their identity and their hooks."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.system.files import digest
from aiox_delegate.system.git import history
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git, clean_environment, joined, split

_MOST_TRIES = 4  # A chain of formatters may stop at each one that changes a file.


class CommitRefusedError(RepositoryError):
    """No commit was made. The message is what git and the hooks said."""


class Planned(Struct, frozen=True, kw_only=True):
    entries: dict[str, Entry | None]
    from_disk: Sequence[str]  # Files that are committed as they now stand.
    message: str
    marker: str  # A line of the message, by which a second try knows that the first made this commit.

    @property
    def paths(self) -> set[str]:
        return {*self.entries, *self.from_disk}


class Committed(Struct):
    last: str | None = None
    changed_by_hooks: list[str] = []
    left_out: list[str] = []  # What a hook staged although it is no part of the change.


def require_possible(git: Git) -> None:
    history.require_none(git)
    if (git.git_dir / "index.lock").exists():
        problem = f"{git.git_dir / 'index.lock'} exists, so another git command may be running"
        raise RepositoryError(problem, "let that git command end, or delete the file")
    if not git.succeeds("var", "GIT_COMMITTER_IDENT"):
        raise RepositoryError("git does not know who is committing", "set user.name and user.email with `git config`")


def unignored(git: Git, paths: Collection[str]) -> list[str]:
    ignored = split(git("check-ignore", "-z", "--stdin", stdin=joined(f"./{path}" for path in paths), ok=(0, 1, 128)))
    return [path for path in paths if f"./{path}" not in ignored]


def commit_all(git: Git, plans: Sequence[Planned], since: str | None) -> Committed:
    """Makes all the commits, or none. It is safe to repeat. Whatever else the user has staged stays staged."""
    result = Committed()
    try:
        for plan in plans:
            _commit_one(git, plan, _find(git, since, plan.marker), result)
    except CommitRefusedError:
        if result.last and git.resolve("HEAD") == result.last:  # The commits before the refused one are taken back.
            target = ("HEAD", since) if since else ("-d", "HEAD")
            git("update-ref", "-m", "aiox-delegate: a hook refused a commit", *target)
        raise
    paths = {path for plan in plans for path in plan.paths}
    if paths:
        reset = ("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul")
        git(*reset, stdin=joined(f":(literal){path}" for path in paths))
    result.last = result.last or git.resolve("HEAD")
    return result


def _find(git: Git, since: str | None, line: str) -> str | None:
    """The commit after `since` whose message holds this line."""
    for commit, message in git.porcelain.messages_since(since).items():
        subject, *body = message.split("\n")
        if line in body or line in subject:  # A hook may put a ticket's number before the subject, or after it.
            return commit
    return None


def _commit_one(git: Git, plan: Planned, made: str | None, result: Committed) -> None:
    """With `made`, an earlier try got as far as that commit."""
    before = git.resolve(f"{made}^^{{tree}}" if made else "HEAD^{tree}") or git.empty_tree()
    with _index_of(git, before) as index:
        git.set_entries(plan.entries, index, len(before))
        _stage(git, index, plan.from_disk)
        intended = git.write_tree(index)
        if not made:
            if intended == before:
                return
            _commit_through_formatters(git, index, plan)
    head = git.text("rev-parse", "HEAD")
    by_hooks = Checkout({"": git}).diff({"": intended}, {"": git.tree_of(made or head)})
    own_paths = plan.paths
    foreign = [delta for delta in by_hooks if delta.path not in own_paths]
    if foreign and made in (None, head):
        _amend_without(git, foreign)
        result.left_out += [delta.path for delta in foreign]
        made = None
    result.changed_by_hooks += [delta.path for delta in by_hooks if delta.path in own_paths]
    result.last = made or git.resolve("HEAD")


@contextmanager
def _index_of(git: Git, tree: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="aiox-") as folder:
        index = Path(folder, "index")
        if (git.git_dir / "index").exists():  # The copy keeps file times and sparse flags, on which hooks rely.
            shutil.copy2(git.git_dir / "index", index)
        git("read-tree", "--reset", tree, index=index)
        yield index


def _stage(git: Git, index: Path, paths: Collection[str]) -> None:
    git("update-index", "--add", "--remove", "-z", "--stdin", stdin=joined(paths), index=index)


def _commit_through_formatters(git: Git, index: Path, plan: Planned) -> None:
    """A formatting hook rewrites files and then fails, so that the committer stages them and tries again."""
    contents = {path: digest(git.root / path) for path in plan.paths}
    for _ in range(_MOST_TRIES):
        complaint = _commit_with_hooks(git, index, plan.message)
        if complaint is None:
            return
        earlier, contents = contents, {path: digest(git.root / path) for path in contents}
        rewritten = [path for path in contents if contents[path] != earlier[path]]
        if not rewritten:
            break
        _stage(git, index, rewritten)
    raise CommitRefusedError(complaint or "git gave no reason", "fix that and accept again, or leave --commit out")


def _commit_with_hooks(git: Git, index: Path, message: str) -> str | None:
    """Gives what git said if it failed. Our own runner would switch hooks off, and change their environment."""
    located = {"GIT_DIR": str(git.git_dir), "GIT_WORK_TREE": str(git.root), "GIT_INDEX_FILE": str(index)}
    done = subprocess.run(
        ["git", "commit", "--quiet", "--file=-"],
        input=os.fsencode(message),
        cwd=git.root,
        env=clean_environment() | located,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.stdout.decode(errors="replace").strip() if done.returncode else None


def _amend_without(git: Git, foreign: Sequence[Delta]) -> None:
    """A hook that runs `git add -A` sweeps up the user's other files. They stay on disk, uncommitted."""
    tree = git.tree_of("HEAD")
    with _index_of(git, tree) as index:
        git.set_entries({delta.path: delta.old for delta in foreign}, index, len(tree))
        git("commit", "-q", "--amend", "--no-edit", "--no-verify", "--allow-empty", "--cleanup=verbatim", index=index)
