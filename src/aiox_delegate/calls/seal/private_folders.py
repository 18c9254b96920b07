"""The home and temporary folders that a sealed command has to itself."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aiox_delegate.calls.seal import home
from aiox_delegate.changes import mirror, worktree
from aiox_delegate.process.sandbox.rules import Mechanism, Rule

_GRADLES_PACKAGES = ".gradle/caches/modules-2"


class PrivateFolders:
    """They lie in `folder`. The attributes say where the command finds them."""

    def __init__(self, folder: Path, checkout: Path, means: Mechanism | None) -> None:
        self._folder, self._means = folder, means
        self._users_home = Path.home().resolve()
        self._mounts = means is not None and means.mounts
        can_be_covered = self._users_home != Path("/") and self._users_home.is_dir()
        covers_home = self._mounts and can_be_covered and not self._users_home.is_relative_to(checkout)
        self.home = self._users_home if covers_home or means is None else folder / "home"
        self.temporary = Path("/tmp")
        self._temporary_on_disk = folder / "tmp"
        self.outbox = folder / "outbox"  # The caller reads afterwards what the command wrote here.
        # Neighbouring folders share this one. The user's own build cache is never written to, since they trust it.
        self._build_caches = folder.with_name("caches")

    @contextmanager
    def prepared(self, granted: Iterable[Path]) -> Iterator[list[Path]]:
        """Empties the folders and fills the home. Gives the user's own folders that it shows."""
        self._remove_temporary()
        for name in ("home", "outbox"):
            mirror.remove(self._folder, name)
            (self._folder / name).mkdir(parents=True)
        (self._build_caches / "node").mkdir(parents=True, exist_ok=True)
        (self.outbox / "go-settings").write_bytes(os.fsencode(home.go_settings(self._users_home, os.environ)))
        try:
            self._make_temporary()
            yield self._fill_home(granted)
        finally:
            self._remove_temporary()

    def _fill_home(self, granted: Iterable[Path]) -> list[Path]:
        if self._means is None:
            return []
        home.write_settings(self._users_home, self._folder / "home")
        if not self._means.overlays:
            home.copy_locks(self._users_home, os.environ, self._folder / "home")
        entries = home.shown(self._users_home, os.environ, is_writable=self._means.overlays)
        for path in granted:
            if self._users_home in path.parents:
                entries[str(path.relative_to(self._users_home))] = path
        for name, path in sorted(entries.items()):
            self._link(name, path.resolve())
        return [path.resolve() for path in (*entries.values(), self._users_home / _GRADLES_PACKAGES)]

    def _make_temporary(self) -> None:
        if self._mounts:
            self._temporary_on_disk.mkdir(0o700)
        else:  # A socket's path may have only 103 bytes.
            self.temporary = self._temporary_on_disk = Path(tempfile.mkdtemp(prefix="aiox-", dir="/tmp")).resolve()
            (self._folder / "tmp").symlink_to(self.temporary)
        (self._temporary_on_disk / "run").mkdir(0o700)
        # Node keys this cache by each file's content.
        (self._temporary_on_disk / "node-compile-cache").symlink_to(self._build_caches / "node")

    def _remove_temporary(self) -> None:
        """Also the one that a killed command has left, which the link leads to."""
        link = self._folder / "tmp"
        if link.is_symlink():
            worktree.remove_tree(link.readlink())
        mirror.remove(self._folder, "tmp")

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
            Rule(self.temporary, "write", self._temporary_on_disk),
            Rule(self.outbox, "write"),
            Rule(self._build_caches, "write"),
        ]

    def variables(self) -> dict[str, str]:
        found = {
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "XDG_RUNTIME_DIR": str(self.temporary / "run"),
            "GOCACHE": str(self._build_caches / "go"),
            "GOENV": str(self.outbox / "go-settings"),
            "GRADLE_USER_HOME": str(self.home / ".gradle"),
        }
        if not self._mounts:  # Java asks the system, and not the environment, for these two folders.
            found["JDK_JAVA_OPTIONS"] = f'"-Duser.home={self.home}" "-Djava.io.tmpdir={self.temporary}"'
        if self._means and self._means.name == "sandbox-exec":
            found["xcrun_db"] = str(self.temporary / "xcrun_db")  # Apple's `git`, `make` and `cc` write this cache.
            found["TMPPREFIX"] = str(self.temporary / "zsh")
            found["CLANG_MODULE_CACHE_PATH"] = str(self._build_caches / "clang")
            found["JDK_JAVA_OPTIONS"] += " -Djava.net.preferIPv4Stack=true"  # The profile knows no other loopback.
        if self._means and not self._means.overlays and (self._users_home / _GRADLES_PACKAGES).is_dir():
            found["GRADLE_RO_DEP_CACHE"] = str((self._users_home / _GRADLES_PACKAGES).parent)
        return found
