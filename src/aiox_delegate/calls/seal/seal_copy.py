"""Sealing a check in a scratch copy, with no more power than the executor had."""

import os
import pwd
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from aiox_delegate.calls.seal import home, project_tools, tools, variables
from aiox_delegate.changes import mirror
from aiox_delegate.changes.kept_copy import Contents, KeptCopy
from aiox_delegate.git import stand_in
from aiox_delegate.git.runner import Git, clean_environment
from aiox_delegate.model.job import Job
from aiox_delegate.model.text import key
from aiox_delegate.process.atomic_files import state_home
from aiox_delegate.process.sandbox.rules import Mechanism, Rule, Sandbox
from aiox_delegate.project import watch_modes

_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run", "/var/run")  # Other programs keep their sockets and tickets here.
_NEEDED_FROM_RUN = ("/run/current-system", "/run/opengl-driver", "/etc/resolv.conf")
_WARM_IN_TEMPORARY = ("jest", "node-compile-cache", "v8-compile-cache")  # They go by a file's content.


class Seal(Struct, frozen=True, kw_only=True):
    """How to start one command."""

    root: Path  # Where the command sees the tree.
    workdir: Path
    start_in: Path
    environment: dict[str, str]
    sandbox: Sandbox
    means: Mechanism | None  # None if the user lets checks run unconfined.


class Sealer:
    """Holds what is the same for every check of one job in one copy."""

    def __init__(self, job: Job, checkout: Path, copy: KeptCopy, contents: Contents, means: Mechanism | None) -> None:
        self._job, self._checkout, self._copy, self._contents, self._means = job, checkout, copy, contents, means
        self._mounts = means is not None and means.mounts
        self._home, self._state = Path.home().resolve(), state_home()
        self.root = checkout if self._mounts else copy.root
        self.outbox = copy.folder / "outbox"  # The check may write here, and the caller reads it afterwards.

    def seal(
        self, command: str, folder: str, repositories: Mapping[str, tuple[Git, stand_in.History]], *, network: bool
    ) -> Seal:
        self._empty_private_folders()
        inside = os.path.join(folder, watch_modes.split_folder(command)[1])
        environment = self._environment(inside, network)
        closed = self._closed(repositories)
        rules = [Rule(path, "hidden") for path in closed]
        rules += self._private_folders()
        shown = self._furnish_home()
        needed = [*self._tools(command, environment, closed), *self._repositories(repositories, rules)]
        rules += self._opened(shown, needed, closed)
        rules += self._tree()
        rules += self._granted()
        workdir = Path(os.path.normpath(self.root / folder))
        source = self._contents.source
        # A worktree's installed programs name the worktree in their first line.
        is_aliased = self._mounts and source != self._checkout and source.is_relative_to(self._state)
        aliases = {source: self.root} if is_aliased else {}
        return Seal(
            root=self.root,
            workdir=workdir,
            start_in=self._copy.root,
            environment=environment,
            sandbox=Sandbox(rules=tuple(rules), aliases=aliases, workdir=self.root, network=network),
            means=self._means,
        )

    def _empty_private_folders(self) -> None:
        folder = self._copy.folder
        for name in ("home", "outbox", "objects"):
            mirror.remove(folder, name)
            (folder / name).mkdir()
        (folder / "tmp").mkdir(exist_ok=True)
        (folder / "tmp").chmod(0o700)
        for name in os.listdir(folder / "tmp"):
            if not name.startswith(_WARM_IN_TEMPORARY):
                mirror.remove(folder, f"tmp/{name}")
        (folder / "tmp/run").mkdir(0o700)

    def _private_home(self) -> Path:
        """Where the check finds it."""
        if self._means is None:
            return self._home
        is_movable = self._home != Path("/") and self._home.is_dir() and not self._home.is_relative_to(self._checkout)
        return self._home if self._mounts and is_movable else self._copy.folder / "home"

    def _private_temporary(self) -> Path:
        return Path("/tmp") if self._mounts else self._copy.folder / "tmp"

    def _build_caches(self) -> Path:
        """One for all copies of the pool. The user's own is never written to, since their builds trust it."""
        return self._copy.folder.with_name("caches")

    def _environment(self, folder: str, network: bool) -> dict[str, str]:
        granted = self._job.config.review.env
        passed = variables.passed(clean_environment(), granted, network=network)
        folders = [folder, self._job.project, ""]
        ours = variables.placeholders(self._copy.root / each for each in folders) | variables.NO_DAEMONS
        if not network:
            ours |= variables.OFFLINE
        environment = ours | passed
        environment |= {
            "HOME": str(self._private_home()),
            "TMPDIR": str(self._private_temporary()),
            "XDG_RUNTIME_DIR": str(self._private_temporary() / "run"),
            "GOCACHE": str(self._build_caches() / "go"),
            "GRADLE_USER_HOME": str(self._private_home() / ".gradle"),
        }
        if not self._mounts:
            environment |= project_tools.moved(environment, self._checkout, self._copy.root, folder)
            # Java asks the system, and not the environment, for these two folders.
            places = f'"-Duser.home={self._private_home()}" "-Djava.io.tmpdir={self._private_temporary()}"'
            environment.setdefault("JDK_JAVA_OPTIONS", places)
        return environment | project_tools.activated(environment, self._contents.source, self.root, folders)

    def _closed(self, repositories: Mapping[str, tuple[Git, stand_in.History]]) -> tuple[Path, ...]:
        folders = [self._home, self._state, self._checkout, *map(Path, _SHARED_FOLDERS)]
        folders += [git.common_dir for git, _ in repositories.values()]
        for name in ("TMPDIR", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GRADLE_USER_HOME"):
            if os.environ.get(name, "").startswith("/"):
                folders.append(Path(os.environ[name]))
        folders += _credentials_elsewhere(self._home)
        resolved = dict.fromkeys(folder.resolve() for folder in folders)
        # Under mounts the copy covers the checkout, with all that is in it.
        covered = [path for path in resolved if self._mounts and path.is_relative_to(self._checkout)]
        covered += [path for path in resolved if self._state in path.parents]
        return tuple(path for path in resolved if path != Path("/") and path not in covered)

    def _private_folders(self) -> list[Rule]:
        folder = self._copy.folder
        self._build_caches().mkdir(exist_ok=True)
        return [
            Rule(self._private_home(), "write", folder / "home"),
            Rule(self._private_temporary(), "write", folder / "tmp"),
            Rule(self.outbox, "write"),
            Rule(self._build_caches(), "write"),
        ]

    def _furnish_home(self) -> list[Path]:
        """Gives the user's folders that the private home shows."""
        if self._means is None:
            return []
        private = self._copy.folder / "home"
        home.write_settings(self._home, private)
        entries = home.shown(self._home, os.environ, is_writable=self._means.overlays)
        for path in self._granted_paths():
            if path != self._home and path.is_relative_to(self._home) and not path.is_relative_to(self._checkout):
                entries[str(path.relative_to(self._home))] = path
        for name, path in sorted(entries.items()):
            if path.resolve() != self._private_home() / name and mirror.is_inside(private, name):
                mirror.remove(private, name)
                (private / name).parent.mkdir(parents=True, exist_ok=True)
                (private / name).symlink_to(path.resolve())
        return [path.resolve() for path in entries.values()]

    def _tools(self, command: str, environment: dict[str, str], closed: tuple[Path, ...]) -> list[Path]:
        contents = self._contents
        linked = [path for path in contents.files if os.path.basename(path) in (".venv", "venv", "node_modules")]
        folders = [contents.source / each for each in (*contents.folders, *contents.borrowed, *linked)]
        if "VIRTUAL_ENV" in environment:
            folders.append(Path(environment["VIRTUAL_ENV"]))
        return [
            *tools.in_environment(environment, closed),
            *tools.in_command(command, self._home),
            *tools.behind_dependencies(folders),
            *(Path(path).resolve() for path in _NEEDED_FROM_RUN),
            *map(Path, _NEEDED_FROM_RUN[:2]),
        ]

    def _repositories(self, repositories: Mapping[str, tuple[Git, stand_in.History]], rules: list[Rule]) -> list[Path]:
        """Gives each repository of the copy a stand-in for its `.git`, and adds the rules that its objects need."""
        borrowed = []
        for prefix, (git, history) in repositories.items():
            objects = git.common_dir / "objects"
            place = self._copy.folder / "objects" / key(Path(prefix)) if self._mounts else objects
            if mirror.is_inside(self._copy.root, f"{prefix}.git"):
                mirror.remove(self._copy.root, f"{prefix}.git")
                stand_in.create(self._copy.root / prefix / ".git", history, place, self._copy.index(prefix))
            rules.append(Rule(place, "read", objects))
            borrowed += stand_in.borrowed_folders(objects)
        return borrowed

    def _opened(self, shown: list[Path], needed: Iterable[Path], closed: tuple[Path, ...]) -> list[Rule]:
        """The rules that bring tools and caches back out of the hidden folders."""
        opened = dict.fromkeys(shown)
        named = set(needed)
        for path in sorted(named.union(map(Path.resolve, named))):
            is_hidden = any(path.is_relative_to(folder) for folder in closed)
            if is_hidden and not any(parent in opened for parent in path.parents):
                opened[path] = None
            if any(folder.is_relative_to(path) for folder in closed):
                opened.pop(path, None)  # A PATH that names the home folder must not open all of it.
        writable = [path.resolve() for path in self._granted_paths(self._job.config.review.writable)]
        settled = (self._checkout, self._contents.source, self._state, *writable)
        return [Rule(path, "throwaway") for path in opened if not any(path.is_relative_to(each) for each in settled)]

    def _tree(self) -> list[Rule]:
        rules = [Rule(self.root, "write", self._copy.root)]
        for entry in self._contents.borrowed:
            original = self._contents.source / entry
            if not self._mounts:
                rules.append(Rule(original, "read"))
            elif mirror.is_inside(self._copy.root, entry) and not original.is_symlink():
                rules.append(Rule(self.root / entry, "throwaway", original))
        for path in self._contents.withheld:
            original = self._contents.source / path
            rules.append(Rule(self.root / path if self._mounts else original, "hidden", original))
        return rules

    def _granted_paths(self, names: Iterable[str] | None = None) -> list[Path]:
        review = self._job.config.review
        project = self._checkout / self._job.project
        names = (*review.readable, *review.writable) if names is None else names
        return [Path(os.path.normpath(project / os.path.expanduser(name))) for name in names]

    def _granted(self) -> list[Rule]:
        review = self._job.config.review
        rules = []
        for path in self._granted_paths(review.readable):
            rules += [Rule(form, "read") for form in self._forms(path)]
        for path in self._granted_paths(review.writable):
            rules += [Rule(form, "write") for form in self._forms(path)]
        return rules

    def _forms(self, path: Path) -> list[Path]:
        """The tree is the check's own anyway. A link in a hidden folder is gone, so its target takes its place."""
        if path.resolve().is_relative_to(self._checkout):
            return []
        in_shared_folder = any(path.is_relative_to(folder) for folder in _SHARED_FOLDERS[:3])
        return [path.resolve(), path] if in_shared_folder else [path.resolve()]


def make_writable_folders(job: Job, checkout: Path) -> None:
    """A sealed check could not make them itself."""
    for name in job.config.review.writable:
        path = checkout / job.project / os.path.expanduser(name)
        if not os.path.lexists(path) and not path.resolve().is_relative_to(checkout):
            try:
                path.mkdir(parents=True)
            except OSError:
                continue


def _credentials_elsewhere(current_home: Path) -> list[Path]:
    """HOME may name another folder than the account's own, and cargo's folder may lie outside both."""
    found = []
    if cargo := os.environ.get("CARGO_HOME"):
        found += [Path(cargo, "credentials.toml"), Path(cargo, "credentials")]
    try:
        account = Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return found
    if account != current_home:
        found += [account / name for name in (".ssh", ".aws", ".gnupg", ".docker", ".config", ".netrc")]
    return found
