"""Sealing a check in a scratch copy, with no more power than the executor had."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from aiox_delegate.calls.seal import hidden_folders, project_tools, tools, variables
from aiox_delegate.calls.seal.grants import Grants
from aiox_delegate.calls.seal.private_folders import PrivateFolders
from aiox_delegate.changes import mirror
from aiox_delegate.changes.kept_copy import Contents, KeptCopy
from aiox_delegate.git import stand_in
from aiox_delegate.git.runner import Git, clean_environment
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.text import key
from aiox_delegate.process.atomic_files import state_home
from aiox_delegate.process.sandbox.rules import Mechanism, Rule, Sandbox
from aiox_delegate.project import watch_modes

Repositories = Mapping[str, tuple[Git, stand_in.History]]  # By their prefix in the tree.


class Seal(Struct, frozen=True, kw_only=True):
    """How to start one command."""

    root: Path  # Where the command sees the tree.
    workdir: Path
    start_in: Path
    environment: dict[str, str]
    sandbox: Sandbox
    means: Mechanism | None  # None if the user lets checks run unconfined.


class Sealer:
    def __init__(self, job: Job, checkout: Path, copy: KeptCopy, contents: Contents, means: Mechanism | None) -> None:
        self._job, self._checkout, self._copy, self._contents, self._means = job, checkout, copy, contents, means
        self._mounts = contents.is_mounted
        self._root = checkout if self._mounts else copy.root
        self._private = PrivateFolders(copy.folder, checkout, means)
        self.outbox = self._private.outbox

    def seal(self, check: Check, repositories: Repositories, *, network: bool) -> Seal:
        grants = Grants(self._job, self._checkout)
        grants.make_folders()
        shown = self._private.prepare([*grants.readable, *grants.writable])
        environment = self._environment(check, network)
        git_folders = [git.common_dir for git, _ in repositories.values()]
        hidden = hidden_folders.closed(self._checkout, git_folders, is_covered=self._mounts)
        needed = self._tools(check, environment, hidden)
        needed += [path for folder in git_folders for path in stand_in.borrowed_folders(folder / "objects")]
        settled = [self._checkout, self._contents.source, *map(Path.resolve, grants.writable)]
        rules = (
            *(Rule(path, "hidden") for path in hidden),
            *self._private.rules(),
            *self._stand_ins(repositories),
            *hidden_folders.reopened(shown, needed, hidden, settled),
            *self._tree(),
            *grants.rules(),
        )
        return Seal(
            root=self._root,
            workdir=Path(os.path.normpath(self._root / check.folder)),
            start_in=self._copy.root,
            environment=environment,
            sandbox=Sandbox(rules=rules, aliases=self._aliases(), workdir=self._root, network=network),
            means=self._means,
        )

    def _environment(self, check: Check, network: bool) -> dict[str, str]:
        folder = os.path.join(check.folder, watch_modes.split_folder(check.command)[1])
        folders = [folder, self._job.project, ""]
        environment = variables.placeholders(self._copy.root / each for each in folders) | variables.NO_DAEMONS
        if not network:
            environment |= variables.OFFLINE
        environment |= variables.passed(clean_environment(), self._job.config.review.env, network=network)
        environment |= self._private.variables()
        if not self._mounts:
            environment |= project_tools.moved(environment, self._checkout, self._copy.root, folder)
        return environment | project_tools.activated(environment, self._contents.source, self._root, folders)

    def _tools(self, check: Check, environment: dict[str, str], hidden: tuple[Path, ...]) -> list[Path]:
        contents = self._contents
        linked = [path for path in contents.files if os.path.basename(path) in (".venv", "venv", "node_modules")]
        folders = [contents.source / each for each in (*contents.folders, *contents.borrowed, *linked)]
        if "VIRTUAL_ENV" in environment:
            folders.append(Path(environment["VIRTUAL_ENV"]))
        return [
            *tools.in_environment(environment, hidden),
            *tools.in_command(check.command, Path.home().resolve()),
            *tools.behind_dependencies(folders),
        ]

    def _stand_ins(self, repositories: Repositories) -> list[Rule]:
        """Gives each repository of the copy a `.git` of its own. The rules let it read the real one's objects."""
        rules = []
        for prefix, (git, history) in repositories.items():
            objects = git.common_dir / "objects"
            # The mounted copy covers the real objects, so they get another place.
            place = self._copy.folder / "objects" / key(Path(prefix)) if self._mounts else objects
            if mirror.is_inside(self._copy.root, f"{prefix}.git"):
                mirror.remove(self._copy.root, f"{prefix}.git")
                stand_in.create(self._copy.root / prefix / ".git", history, place, self._copy.index(prefix))
            rules.append(Rule(place, "read", objects))
        return rules

    def _tree(self) -> list[Rule]:
        rules = [Rule(self._root, "write", self._copy.root)]
        for entry in self._contents.borrowed:
            original = self._contents.source / entry
            if not self._mounts:
                rules.append(Rule(original, "read"))
            elif mirror.is_inside(self._copy.root, entry) and not original.is_symlink():
                rules.append(Rule(self._root / entry, "throwaway", original))
        for path in self._contents.withheld:
            original = self._contents.source / path
            rules.append(Rule(self._root / path if self._mounts else original, "hidden", original))
        return rules

    def _aliases(self) -> dict[Path, Path]:
        """The programs that are installed in a worktree name it in their first line."""
        source = self._contents.source
        is_worktree = source != self._checkout and source.is_relative_to(state_home())
        return {source: self._root} if self._mounts and is_worktree else {}
