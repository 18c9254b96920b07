"""A commit of given entries and nothing else, made as the user would make it: with their identity and their hooks."""

import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from aiox_delegate.git import operations
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git, clean_environment, joined, split
from aiox_delegate.model.change import Entry
from aiox_delegate.model.errors import RepositoryError


class CommitRefusedError(RepositoryError):
    """No commit was made."""


def require_possible(git: Git) -> None:
    operations.require_none(git)
    if (git.git_dir / "index.lock").exists():
        raise RepositoryError(f"{git.git_dir / 'index.lock'} exists", "let that git command end, or delete the file")
    if not git.succeeds("var", "GIT_COMMITTER_IDENT"):
        raise RepositoryError("git does not know who is committing", "set user.name and user.email with `git config`")


def unignored(git: Git, paths: Collection[str]) -> list[str]:
    ignored = split(git("check-ignore", "-z", "--stdin", stdin=joined(f"./{path}" for path in paths), ok=(0, 1, 128)))
    return [path for path in paths if f"./{path}" not in ignored]


def find(git: Git, since: str | None, text: str) -> str | None:
    """The commit after `since` whose message holds this text."""
    search = ("rev-list", "--max-count=1", "--fixed-strings", f"--grep={text}", f"{since}..HEAD" if since else "HEAD")
    return git.text(*search, "--", ok=(0, 128)) or None


def commit(
    git: Git, entries: dict[str, Entry | None], from_disk: Collection[str], message: str, made: str | None = None
) -> tuple[str | None, list[str]]:
    """Gives the commit, and the paths that a hook changed in it. What else the user has staged stays staged.

    With `made`, an earlier try got as far as that commit, and only the user's index is left to bring in line.
    """
    before = git.resolve(f"{made}^^{{tree}}" if made else "HEAD^{tree}") or git.empty_tree()
    with tempfile.TemporaryDirectory(prefix="aiox-") as folder:
        index = Path(folder, "index")
        if (git.git_dir / "index").exists():  # Keeps file times and a sparse checkout's flags, which hooks rely on.
            shutil.copy2(git.git_dir / "index", index)
        git("read-tree", "--reset", before, index=index)
        git.set_entries(entries, index, len(before))
        git("update-index", "--add", "--remove", "-z", "--stdin", stdin=joined(from_disk), index=index)
        intended = git.write_tree(index)
        if intended != before and not made:
            _commit_with_hooks(git, index, message)
    made = made or git.resolve("HEAD")
    committed = git.resolve(f"{made}^{{tree}}") or before
    by_hooks = [delta.path for delta in Checkout({"": git}).diff({"": intended}, {"": committed})]
    if paths := [*entries, *from_disk, *by_hooks]:
        reset = ("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul")
        git(*reset, stdin=joined(f":(literal){path}" for path in paths))
    return made, by_hooks


def _commit_with_hooks(git: Git, index: Path, message: str) -> None:
    """Our own runner switches hooks off, so the one call that must run them goes through GitPython."""
    from git import Git as Porcelain

    # GitPython passes on this process's environment, in which a calling hook may have named another repository.
    located = {"GIT_DIR": str(git.git_dir), "GIT_WORK_TREE": str(git.root), "GIT_INDEX_FILE": str(index)}
    status, output, errors = Porcelain(git.root).commit(
        "--quiet",
        message=message,
        env=clean_environment() | located,
        with_extended_output=True,
        with_exceptions=False,
    )
    if status:
        said = f"{output}\n{errors}".strip()[-1500:]
        raise CommitRefusedError(f"the commit was refused: {said}", "mend that and accept again, or leave --commit out")
