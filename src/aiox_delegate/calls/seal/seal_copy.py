"""Sealing a check in a scratch copy, with no more power than the executor had."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from aiox_delegate.calls.seal import hidden_folders, project_tools, tools, variables
from aiox_delegate.calls.seal.grants import Grants
from aiox_delegate.calls.seal.private_folders import PrivateFolders
from aiox_delegate.changes import mirror, worktree
from aiox_delegate.changes.kept_copy import Contents, KeptCopy
from aiox_delegate.git import stand_in
from aiox_delegate.git.runner import Git, clean_environment
from aiox_delegate.model.config import ReviewSettings
from aiox_delegate.model.installed import is_stored_result
from aiox_delegate.model.job import Check
from aiox_delegate.model.text import key
from aiox_delegate.process.atomic_files import state_home
from aiox_delegate.process.sandbox.rules import Mechanism, Rule, Sandbox
from aiox_delegate.project import watch_modes

Repositories = Mapping[str, tuple[Git, stand_in.History]]  # By their prefix in the tree.


class Seal(Struct, frozen=True, kw_only=True):
    """How to start one sandbox."""

    root: Path  # Where its commands see the tree.
    start_in: Path
    sandbox: Sandbox
    means: Mechanism | None  # None if the user lets checks run unconfined.
    first: tuple[str, ...] = ()  # A program to run in it before anything else.


class Sealer:
    seal: Seal

    def __init__(
        self,
        settings: ReviewSettings,
        checkout: Path,
        project: str,
        copy: KeptCopy,
        contents: Contents,
        means: Mechanism | None,
    ) -> None:
        self._settings, self._checkout, self._project = settings, checkout, project
        self._copy, self._contents, self._means = copy, contents, means
        self._mounts = contents.seen_at is not None
        self._private = PrivateFolders(copy.folder, checkout, means)
        self.root = contents.seen_at or copy.root
        self.outbox = self._private.outbox

    @contextmanager
    def sealing(self, checks: Sequence[Check], repositories: Repositories) -> Iterator[Seal]:
        grants = Grants(self._settings, self._checkout, self._project)
        grants.make_folders()
        git_folders = [git.common_dir for git, _ in repositories.values()]
        hidden = hidden_folders.closed(self._checkout, git_folders, is_covered=self._mounts)
        settled = [self._checkout, self._contents.source, *map(Path.resolve, grants.writable)]
        with self._private.prepared([*grants.readable, *grants.writable]) as shown:
            needed = self._tools(checks, hidden)
            needed += [path for folder in git_folders for path in stand_in.borrowed_folders(folder / "objects")]
            rules = (
                *(Rule(path, "hidden") for path in hidden),
                *self._private.rules(),
                *self._stand_ins(repositories),
                *hidden_folders.reopened(shown, needed, hidden, settled),
                *self._tree(),
                *grants.rules(),
            )
            network = bool(self._settings.network)
            sandbox = Sandbox(rules=rules, aliases=self._aliases(), workdir=self.root, network=network)
            self.seal = Seal(
                root=self.root, start_in=self._copy.root, sandbox=sandbox, means=self._means, first=self._clearing()
            )
            yield self.seal

    def environment(self, check: Check) -> dict[str, str]:
        network = bool(self._settings.network)
        folder = os.path.join(check.folder, watch_modes.split_folder(check.command)[1])
        folders = [folder, self._project, ""]
        environment = variables.placeholders(self._copy.root / each for each in folders) | variables.NO_DAEMONS
        if not network:
            environment |= variables.OFFLINE
        environment |= variables.passed(clean_environment(), self._settings.env, network=network)
        environment |= self._private.variables()
        if not self._mounts:
            environment |= project_tools.moved(environment, self._checkout, self._copy.root, folder)
        return environment | project_tools.activated(environment, self._contents.source, self.root, folders)

    def _tools(self, checks: Sequence[Check], hidden: tuple[Path, ...]) -> list[Path]:
        contents = self._contents
        linked = [path for path in contents.files if os.path.basename(path) in (".venv", "venv", "node_modules")]
        folders = [*(contents.source / each for each in (*contents.folders, *linked)), *contents.borrowed.values()]
        needed: list[Path] = []
        for check in checks:
            environment = self.environment(check)
            if "VIRTUAL_ENV" in environment:
                folders.append(Path(environment["VIRTUAL_ENV"]))
            needed += [
                *tools.in_environment(environment, hidden),
                *tools.in_command(check.command, Path.home().resolve()),
            ]
        return [*needed, *tools.behind_dependencies(dict.fromkeys(folders))]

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
        rules = [Rule(self.root, "write", self._copy.root)]
        for entry, original in self._contents.borrowed.items():
            if not self._mounts:
                rules.append(Rule(original, "read"))
            elif mirror.is_inside(self._copy.root, entry) and not original.is_symlink():
                rules.append(Rule(self.root / entry, "throwaway", original, self._relocated(entry)))
        for path in self._contents.withheld:
            original = self._contents.source / path
            rules.append(Rule(self.root / path if self._mounts else original, "hidden", original))
        return rules

    def _relocated(self, folder: str) -> Path | None:
        """What is installed in a worktree names that, and a check sees every tree at the checkout's path."""
        source = self._contents.source
        if source == self.root or folder not in self._contents.overlaid:
            return None
        patch = self._copy.folder / "relocated" / key(Path(folder))
        worktree.remove_tree(patch)
        return patch if worktree.relocate_programs(source, folder, self.root, patch) else None

    def _aliases(self) -> dict[Path, Path]:
        """Files deep inside a worktree's packages may still name it."""
        source = self._contents.source
        is_worktree = source != self._checkout and source.is_relative_to(state_home())
        return {source: self.root} if self._mounts and is_worktree else {}

    def _clearing(self) -> tuple[str, ...]:
        """Removes stored results from the packages that are overlaid, and so leaves the user's own as they are."""
        stale = []
        for folder, original in self._contents.overlaid.items():
            for cache in (original / name for name in (".cache", ".tmp")):
                if cache.is_dir() and not (cache.is_symlink() or original.is_symlink()):
                    paths = (f"{folder}{cache.name}/{name}" for name in os.listdir(cache))
                    stale += [str(self.root / path) for path in paths if is_stored_result(path)]
        return ("rm", "-rf", "--", *stale) if stale else ()
