"""Sealing a check in a scratch copy, with no more power than the executor had: what is hidden, and what is granted."""

import os
import pwd
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from aiox_delegate.checks import mirror, variables
from aiox_delegate.checks.home import PrivateFolders
from aiox_delegate.checks.scratch_copy import Contents, ScratchCopy
from aiox_delegate.model.config import ReviewSettings
from aiox_delegate.model.job import Check
from aiox_delegate.model.text import key
from aiox_delegate.model.untracked import is_stored_result
from aiox_delegate.project import commands
from aiox_delegate.system.files import state_home
from aiox_delegate.system.git import stand_in
from aiox_delegate.system.git.runner import Git, clean_environment
from aiox_delegate.system.sandbox.rules import Access, Mechanism, Rule, Sandbox
from aiox_delegate.tree import worktree

Repositories = Mapping[str, tuple[Git, stand_in.History]]  # By their prefix in the tree.

SHARED = ("/tmp", "/var/tmp", "/run")  # Other programs keep their sockets and tickets here.
_NAMED_BY = ("TMPDIR", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GRADLE_USER_HOME")
_SYSTEM_PARTS = ("/run/current-system", "/run/opengl-driver", "/etc/resolv.conf")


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
        copy: ScratchCopy,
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
        hidden = hidden_folders(self._checkout, git_folders, is_covered=self._mounts)
        settled = [self._checkout, self._contents.source, *map(Path.resolve, grants.writable)]
        with self._private.prepared([*grants.readable, *grants.writable]) as shown:
            needed = self._tools(checks, hidden)
            needed += [path for folder in git_folders for path in stand_in.borrowed_folders(folder / "objects")]
            rules = (
                *away_from_the_user(hidden, self._private, shown, needed, settled),
                *self._stand_ins(repositories),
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
        folder = os.path.join(check.folder, commands.split_folder(check.command)[1])
        folders = [folder, self._project, ""]
        environment = variables.placeholders(self._copy.root / each for each in folders) | variables.NO_DAEMONS
        if not network:
            environment |= variables.OFFLINE
        environment |= variables.passed(clean_environment(), self._settings.env, network=network)
        environment |= self._private.variables()
        if not self._mounts:
            environment |= variables.moved(environment, self._checkout, self._copy.root, folder)
        return environment | variables.activated(environment, self._contents.source, self.root, folders)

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
                *variables.tools_in_environment(environment, hidden),
                *variables.tools_in_command(check.command, Path.home().resolve()),
            ]
        return [*needed, *variables.behind_dependencies(dict.fromkeys(folders))]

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


class Grants:
    """`review.readable` and `review.writable`. A path inside the checkout needs none, since a check has its copy."""

    def __init__(self, settings: ReviewSettings, checkout: Path, project: str) -> None:
        def outside(names: tuple[str, ...]) -> list[Path]:
            paths = (Path(os.path.normpath(checkout / project / os.path.expanduser(name))) for name in names)
            return [path for path in paths if not path.resolve().is_relative_to(checkout)]

        self.readable = outside(settings.readable)
        self.writable = outside(settings.writable)

    def make_folders(self) -> None:
        """A sealed command could not make them itself."""
        for path in self.writable:
            with suppress(OSError):
                path.mkdir(parents=True)

    def rules(self) -> list[Rule]:
        return [*_rules(self.readable, "read"), *_rules(self.writable, "write")]


def _rules(paths: list[Path], access: Access) -> list[Rule]:
    """A link in a shared folder is hidden with it, so its target is shown in its place too."""
    rules = [Rule(path.resolve(), access) for path in paths]
    return rules + [Rule(path, access) for path in paths if any(map(path.is_relative_to, SHARED))]


def hidden_folders(checkout: Path, more: Iterable[Path], *, is_covered: bool) -> tuple[Path, ...]:
    """With `is_covered`, a copy is mounted over the checkout, which hides all that is in it."""
    state = state_home()
    folders = [Path.home(), state, checkout, *map(Path, SHARED), Path("/var/run"), *more, *_credentials_elsewhere()]
    folders += [Path(os.environ[name]) for name in _NAMED_BY if os.environ.get(name, "").startswith("/")]
    found = []
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        is_hidden_already = state in folder.parents or (is_covered and folder.is_relative_to(checkout))
        if folder != Path("/") and not is_hidden_already:
            found.append(folder)
    return tuple(found)


def away_from_the_user(
    hidden: tuple[Path, ...], private: PrivateFolders, shown: list[Path], needed: Iterable[Path], settled: list[Path]
) -> list[Rule]:
    """Hides the user's folders, gives private ones, and opens again what those show and each path that is needed.

    What lies in one of the `settled` folders is left to that folder's own rule.
    """
    opened = dict.fromkeys(shown)
    named = {*needed, *map(Path, _SYSTEM_PARTS)}
    for path in sorted(named.union(map(Path.resolve, named))):
        is_hidden = any(path.is_relative_to(folder) for folder in hidden)
        opens_a_whole_folder = any(folder.is_relative_to(path) for folder in hidden)  # As a PATH that names HOME would.
        if is_hidden and not opens_a_whole_folder and not any(parent in opened for parent in path.parents):
            opened[path] = None
    settled = [*settled, state_home()]
    rules = [Rule(path, "hidden") for path in hidden] + private.rules()
    return rules + [Rule(path, "throwaway") for path in opened if not any(map(path.is_relative_to, settled))]


def _credentials_elsewhere() -> list[Path]:
    """HOME may name another folder than the account's own, and cargo's folder may lie outside both."""
    found = []
    if cargo := os.environ.get("CARGO_HOME"):
        found += [Path(cargo, "credentials.toml"), Path(cargo, "credentials")]
    try:
        account = Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return found
    if account.resolve() != Path.home().resolve():
        found += [account / name for name in (".ssh", ".aws", ".gnupg", ".docker", ".config", ".netrc")]
    return found
