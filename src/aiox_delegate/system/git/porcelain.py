"""Worktrees, refs and history, through GitPython. It takes 80 ms to import, so a launch and `status` do without it.

Only its commands are used. Its own readers of objects and refs fail in a repository that uses SHA-256 or reftable.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import git

from aiox_delegate.model.errors import RepositoryError


class _IsolatedGit(git.Git):
    """GitPython passes on all of this process's variables, so `env` takes out those that `environment` lacks."""

    def __init__(self, root: Path, program: Sequence[str], environment: Mapping[str, str]) -> None:
        super().__init__(root)
        self.update_environment(**{name: value for name, value in environment.items() if name.startswith("GIT_")})
        unwanted = [word for name in os.environ.keys() - environment.keys() for word in ("-u", name)]
        self._program = ["env", *unwanted, *program] if unwanted else list(program)

    def execute(self, command: Sequence[str], **options: Any) -> Any:  # type: ignore[override]
        try:
            return super().execute([*self._program, *command[1:]], **options)
        except git.CommandError as error:
            problem = f"git {command[1]} failed: {error.stderr.strip()[-600:]}"
            raise RepositoryError(problem, f"fix that in {self.working_dir}, then try again") from error


class Porcelain:
    """`Git.porcelain` makes one. `program` is git with the settings that switch every hook off."""

    def __init__(self, root: Path, program: Sequence[str], environment: Mapping[str, str]) -> None:
        self._git = _IsolatedGit(root, program, environment)

    def repair_worktree(self, path: Path) -> None:
        self._git.worktree("repair", path, with_exceptions=False)

    def remove_worktree(self, path: Path) -> bool:
        """Even one that is locked or has changes. False if git refuses."""
        try:
            self._git.worktree("remove", "--force", "--force", path)
        except RepositoryError:
            return False
        return True

    def refs_under(self, folder: str) -> list[str]:
        return str(self._git.for_each_ref(folder, format="%(refname)")).split()

    def remotes(self) -> list[str]:
        return str(self._git.remote()).split()

    def is_shallow(self) -> bool:
        return str(self._git.rev_parse(is_shallow_repository=True)) == "true"

    def first_commit(self) -> str:
        return str(self._git.rev_list("HEAD", "--", max_parents="0", first_parent=True))

    def fork_from(self, commit: str) -> str | None:
        """Where HEAD left this commit's history."""
        return str(self._git.merge_base(commit, "HEAD", with_exceptions=False)) or None

    def subjects_since(self, commit: str) -> list[str]:
        return self._log(f"{commit}..HEAD", format="%s", no_merges=True).splitlines()

    def messages_since(self, commit: str | None) -> dict[str, str]:
        """By commit, newest first."""
        fields = self._log(f"{commit}..HEAD" if commit else "HEAD", format="%H%x00%B", z=True).split("\0")[:-1]
        return dict(zip(fields[::2], fields[1::2], strict=True))

    def latest_changes(self, folder: str, count: int) -> list[tuple[str, list[str]]]:
        """The subject of each of the last commits, with the paths that it touches under `folder`, from there."""
        log = self._log(
            format="%x01%s",
            max_count=count,
            min_parents=1,
            no_merges=True,
            no_renames=True,
            name_only=True,
            z=True,
            relative=None if folder == "." else f"{folder}/",
        )
        entries = (entry.partition("\0") for entry in log.split("\1")[1:])
        return [(subject, paths.removeprefix("\n").split("\0")[:-1]) for subject, _, paths in entries]

    def moved_files(self, old_tree: str, new_tree: str) -> dict[str, str]:
        """The new path of each file that git takes to be renamed."""
        listing = self._git.diff_tree(
            old_tree, new_tree, r=True, z=True, find_renames=True, diff_filter="R", name_status=True
        )
        fields = str(listing).split("\0")[:-1]
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def _log(self, *revisions: str, **options: Any) -> str:
        """Empty on a branch that has no commit yet."""
        plain = {"no_show_signature": True, "encoding": "UTF-8", "with_exceptions": False}
        return str(self._git.log(*revisions, "--", **plain, **options))
