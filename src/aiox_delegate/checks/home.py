"""The home and temporary folders that a sealed command has to itself.

The home starts empty. It shows the user's tools and caches, and none of their credentials.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from aiox_delegate.checks import mirror
from aiox_delegate.checks.variables import looks_secret
from aiox_delegate.system.git import stand_in
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.sandbox.rules import Mechanism, Rule
from aiox_delegate.tree import worktree

_GRADLES_PACKAGES = ".gradle/caches/modules-2"

_TOOLS = """.local/bin .local/lib .local/pipx .pyenv .virtualenvs .rye .conda/envs .pixi .poetry
.nvm .fnm .volta .nodenv .npm-global .bun/bin .deno/bin .yarn/bin .node_modules .config/yarn/global
.cargo/bin .rustup go/bin sdk .goenv .gvm .sdkman .jenv .jdks .gradle/jdks .dotnet/sdk .dotnet/shared .dotnet/host
.dotnet/packs .dotnet/tools .dotnet/dotnet .rbenv .rvm .rubies .gem/ruby .asdf .tool-versions .nix-profile .linuxbrew
.ghcup .opam .mix .local/state/fnm_multishells .local/state/mise Library/Python Library/pnpm Library/Java
Library/Android Android""".split()
_PACKAGES = """.npm/_npx .yarn/berry .pnpm-store .bun/install .cargo/registry .cargo/git go/pkg
.m2/repository .m2/wrapper .nuget/packages .pub-cache/hosted .hex/packages
.ivy2/cache .cabal/store""".split()
# Their tools fail where they cannot write to these.
_WRITTEN_PACKAGES = (".npm/_cacache", ".gradle/wrapper", ".gradle/caches/modules-2")
_DATA = """pipx uv/python uv/tools pypoetry virtualenvs virtualenv hatch pdm pnpm fnm mise gem mamba""".split()
_SETTINGS = """.npmrc .yarnrc .yarnrc.yml .cargo/config .cargo/config.toml .config/pip/pip.conf .pip/pip.conf
.config/uv/uv.toml .config/pypoetry/config.toml .config/mise/config.toml .bundle/config
.m2/settings.xml .m2/toolchains.xml .gradle/gradle.properties""".split()
_LARGEST_LOCK = 1 << 20
_GIT_SETTINGS = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol)|filter\.lfs\..*)$"

# Logins, mail and browsing leave more than build products in the cache folder.
_PERSONAL_CACHE = (
    r"(?i)aws|azure|gcloud|google|kube|docker|vault|sso|login|session|keyring|kerberos|ssh|gnupg|password|bitwarden"
    r"|^(?:gh|op|com\.|org\.mozilla)|copilot|claude|codex|gemini|opencode|cursor|huggingface|aiox"
    r"|mozilla|firefox|chrom|brave|microsoft|safari|thunderbird|evolution|slack|thumbnails|tracker"
)
# These work only where they can be written to, and fill themselves when they start empty.
_WRITTEN_CACHES = frozenset(
    "uv pip ccache sccache golangci-lint staticcheck zig bazel matplotlib fontconfig pre-commit".split()
)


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
        (self.outbox / "go-settings").write_bytes(os.fsencode(_go_settings(self._users_home, os.environ)))
        try:
            self._make_temporary()
            yield self._fill_home(granted)
        finally:
            self._remove_temporary()

    def _fill_home(self, granted: Iterable[Path]) -> list[Path]:
        if self._means is None:
            return []
        _write_settings(self._users_home, self._folder / "home")
        if not self._means.overlays:
            _copy_locks(self._users_home, os.environ, self._folder / "home")
        entries = _shown(self._users_home, os.environ, is_writable=self._means.overlays)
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


def _shown(home: Path, environment: Mapping[str, str], *, is_writable: bool) -> dict[str, Path]:
    """What the private home shows, by its name there. With `is_writable`, the sandbox can drop writes to it."""
    entries = {name: home / name for name in (*_TOOLS, *_PACKAGES)}
    if is_writable:
        entries |= {name: home / name for name in _WRITTEN_PACKAGES}
    else:
        for name, folder in _locked_folders(home, environment).items():
            entries |= {f"{name}/{part.name}": part for part in folder.glob("*/")}
    data = Path(environment.get("XDG_DATA_HOME") or home / ".local/share")
    entries |= {f".local/share/{name}": data / name for name in _DATA}
    entries |= {f"Library/Application Support/{name}": home / "Library/Application Support" / name for name in _DATA}
    caches = {".cache": _cache_folder(home, environment), "Library/Caches": home / "Library/Caches"}
    for name, folder in caches.items():
        entries |= {f"{name}/{each}": folder / each for each in _build_caches(folder, is_writable)}
    return {name: path for name, path in entries.items() if os.path.exists(path)}


def _build_caches(folder: Path, is_writable: bool) -> list[str]:
    names = ["huggingface/hub", "huggingface/datasets"]  # Their folder also holds a token.
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_personal = re.search(_PERSONAL_CACHE, entry.name) or looks_secret(entry.name)
            is_useless = entry.name == "go-build" or (entry.name in _WRITTEN_CACHES and not is_writable)
            if entry.is_dir() and not is_personal and not is_useless:
                names.append(entry.name)
    return names


def _write_settings(home: Path, private: Path) -> None:
    """Mirrors and folders that the user chose still count, so their settings are copied, less any credential."""
    for name in _SETTINGS:
        try:
            lines = os.fsdecode((home / name).read_bytes()).splitlines(keepends=True)
        except OSError:
            continue
        (private / name).parent.mkdir(parents=True, exist_ok=True)
        (private / name).write_bytes(os.fsencode(without_credentials(lines)))
    (private / ".gitconfig").write_bytes(os.fsencode(_git_settings()))


def _go_settings(home: Path, environment: Mapping[str, str]) -> str:
    """What `go env -w` has set, less any credential."""
    usual = home / "Library/Application Support" if sys.platform == "darwin" else home / ".config"
    file = Path(environment.get("GOENV") or Path(environment.get("XDG_CONFIG_HOME") or usual, "go/env"))
    return without_credentials(os.fsdecode(file.read_bytes()).splitlines(keepends=True)) if file.is_file() else ""


def _copy_locks(home: Path, environment: Mapping[str, str], private: Path) -> None:
    """For a sandbox that cannot drop writes. The small files of these folders are copied, and the rest is shown."""
    for name, folder in _locked_folders(home, environment).items():
        (private / name).mkdir(parents=True, exist_ok=True)
        for file in folder.iterdir():
            if file.is_file() and file.stat().st_size < _LARGEST_LOCK:
                shutil.copyfile(file, private / name / file.name)


def _locked_folders(home: Path, environment: Mapping[str, str]) -> dict[str, Path]:
    """At every start, pre-commit writes to its database and Gradle's wrapper takes a lock."""
    folders = {".cache/pre-commit": _cache_folder(home, environment) / "pre-commit"}
    folders |= {str(folder.relative_to(home)): folder for folder in home.glob(".gradle/wrapper/dists/*/*/")}
    return {name: folder for name, folder in folders.items() if folder.is_dir()}


def _cache_folder(home: Path, environment: Mapping[str, str]) -> Path:
    return Path(environment.get("XDG_CACHE_HOME") or home / ".cache")


def without_credentials(lines: list[str]) -> str:
    text = re.sub(r"(?s)<(servers|proxies)>.*?</\1>", "", "".join(lines))  # Maven spreads a login over several lines.
    kept = []
    for line in text.splitlines(keepends=True):
        # Bundler files a login under the name of its host, which has two underscores for each dot.
        is_login = looks_secret(line) or re.match(r"BUNDLE_\w+__\w+: \S+:\S+", line) or "${" in line
        if not is_login or line.startswith("["):
            kept.append(line)
    return "".join(kept)


@cache
def _git_settings() -> str:
    """Tests that make repositories need the user's name, and nothing that signs, pushes or logs in."""
    listed = Git(Path("/"))("config", "--global", "--includes", "-z", "--get-regexp", _GIT_SETTINGS, ok=(0, 1, 128))
    return stand_in.settings_text(listed)
