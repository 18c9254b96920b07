"""The home and temporary folders that a sealed command has to itself."""

import os
from collections.abc import Iterable
from pathlib import Path

from aiox_delegate.calls.seal import home
from aiox_delegate.changes import mirror
from aiox_delegate.process.sandbox.rules import Mechanism, Rule

# These caches notice a changed file by themselves.
_WARM_IN_TEMPORARY = ("jest", "node-compile-cache", "v8-compile-cache", "linter-cache")


class PrivateFolders:
    """They lie in `folder`. The attributes say where the command finds them."""

    def __init__(self, folder: Path, checkout: Path, means: Mechanism | None) -> None:
        self._folder, self._means = folder, means
        self._users_home = Path.home().resolve()
        self._mounts = means is not None and means.mounts
        can_be_covered = self._users_home != Path("/") and self._users_home.is_dir()
        covers_home = self._mounts and can_be_covered and not self._users_home.is_relative_to(checkout)
        self.home = self._users_home if covers_home or means is None else folder / "home"
        self.temporary = Path("/tmp") if self._mounts else folder / "tmp"
        self.outbox = folder / "outbox"  # The caller reads afterwards what the command wrote here.
        # Neighbouring folders share this one. The user's own build cache is never written to, since they trust it.
        self._build_caches = folder.with_name("caches")

    def prepare(self, granted: Iterable[Path]) -> list[Path]:
        """Empties the folders and furnishes the home. Gives the user's own folders that it shows."""
        for name in ("home", "outbox"):
            mirror.remove(self._folder, name)
            (self._folder / name).mkdir(parents=True)
        self._build_caches.mkdir(exist_ok=True)
        self._empty_temporary()
        if self._means is None:
            return []
        home.write_settings(self._users_home, self._folder / "home")
        if not self._means.overlays:
            home.copy_hook_database(self._users_home, os.environ, self._folder / "home")
        entries = home.shown(self._users_home, os.environ, is_writable=self._means.overlays)
        for path in granted:
            if self._users_home in path.parents:
                entries[str(path.relative_to(self._users_home))] = path
        for name, path in sorted(entries.items()):
            self._link(name, path.resolve())
        return [path.resolve() for path in entries.values()]

    def _empty_temporary(self) -> None:
        temporary = self._folder / "tmp"
        temporary.mkdir(exist_ok=True)
        temporary.chmod(0o700)
        for name in os.listdir(temporary):
            if not name.startswith(_WARM_IN_TEMPORARY):
                mirror.remove(temporary, name)
        (temporary / "run").mkdir(0o700)

    def _link(self, name: str, target: Path) -> None:
        """A folder that is mounted at its own path needs no link."""
        private = self._folder / "home"
        if target != self.home / name and mirror.is_inside(private, name):
            mirror.remove(private, name)
            (private / name).parent.mkdir(parents=True, exist_ok=True)
            (private / name).symlink_to(target)

    def rules(self) -> list[Rule]:
        return [
            Rule(self.home, "write", self._folder / "home"),
            Rule(self.temporary, "write", self._folder / "tmp"),
            Rule(self.outbox, "write"),
            Rule(self._build_caches, "write"),
        ]

    def variables(self) -> dict[str, str]:
        found = {
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "XDG_RUNTIME_DIR": str(self.temporary / "run"),
            "GOCACHE": str(self._build_caches / "go"),
            "GRADLE_USER_HOME": str(self.home / ".gradle"),
        }
        if not self._mounts:  # Java asks the system, and not the environment, for these two folders.
            found["JDK_JAVA_OPTIONS"] = f'"-Duser.home={self.home}" "-Djava.io.tmpdir={self.temporary}"'
        return found
