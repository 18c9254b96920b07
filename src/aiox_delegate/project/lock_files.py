"""Whether a manifest agrees with its lock file, and with the packages that are installed."""

import hashlib
import json
import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model import scope
from aiox_delegate.model.errors import InputError
from aiox_delegate.project.dependencies import (
    BUILD,
    MAIN,
    Dependency,
    admits,
    declared_dependencies,
    is_manifest,
    python_name,
)
from aiox_delegate.system import python_environments
from aiox_delegate.system.read_input import Table, load_json, load_toml, read_text, toml_table
from aiox_delegate.system.read_yaml import load_yaml

_PNPM_WORKSPACE = "pnpm-workspace.yaml"
_USUAL_GROUPS = (MAIN, "devDependencies", "dev")
# A file that is malformed, or of a shape that no known release writes, tells nothing. The tool itself will object.
_UNREADABLE = (InputError, ValueError, LookupError, TypeError, AttributeError)


class Tree:
    """The manifests and lock files of one tree, by their paths from its root. Each is parsed once."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files
        self._parsed: dict[str, Any] = {}

    def parsed(self, path: str) -> Any:
        if path not in self.files:
            return {}
        if path not in self._parsed:
            name = posixpath.basename(path)
            parse = _LOCKS[name].parse if name in _LOCKS else _BY_SUFFIX[name.rpartition(".")[2]]
            self._parsed[path] = parse(self.files[path].decode("utf-8-sig").replace("\r\n", "\n"), path)
        return self._parsed[path]

    @cached_property
    def node_packages(self) -> set[str]:
        names = set()
        for path in self.files:
            with suppress(InputError, ValueError):
                if posixpath.basename(path) == "package.json":
                    names.add(str(toml_table(self.parsed(path)).get("name")))
        return names


class Package:
    """One manifest in one tree. Its `home` is the root of its workspace, or else its own folder."""

    def __init__(self, tree: Tree, path: str) -> None:
        self.tree, self.path = tree, path
        self.folder, self.manifest = posixpath.split(path)
        self.home = self._find_home()
        self.member = posixpath.relpath(f"/{self.folder}", f"/{self.home}")
        self.locks = self._locks_in(self.home)
        self.lock = next(iter(self.locks), "")

    def _locks_in(self, folder: str) -> list[str]:
        paths = (posixpath.join(folder, name) for name, lock in _LOCKS.items() if lock.manifest == self.manifest)
        return [path for path in paths if path in self.tree.files]

    def _find_home(self) -> str:
        if self._locks_in(self.folder) or self.manifest not in _WORKSPACE_KEYS:
            return self.folder
        for parent in PurePosixPath(self.folder).parents:
            folder = "/".join(parent.parts)
            members, excluded = self._members(folder)
            inside = self.path.removeprefix(f"{folder}/")
            if _is_among(inside, members, self.manifest) and not _is_among(inside, excluded, self.manifest):
                return folder
        return self.folder

    def _members(self, folder: str) -> tuple[list[str], list[str]]:
        manifest = self.tree.parsed(posixpath.join(folder, self.manifest))
        workspace = toml_table(manifest, *_WORKSPACE_KEYS[self.manifest])
        if self.manifest != "package.json":
            return workspace.get("members", []), workspace.get("exclude", [])
        pnpm = toml_table(self.tree.parsed(posixpath.join(folder, _PNPM_WORKSPACE)))
        patterns = pnpm.get("packages") or workspace.get("packages") or manifest.get("workspaces") or []
        return patterns, [pattern[1:] for pattern in patterns if pattern.startswith("!")]

    def beside_the_lock(self, name: str) -> Table:
        return toml_table(self.tree.parsed(posixpath.join(self.home, name)))

    @cached_property
    def dependencies(self) -> list[Dependency]:
        """With the range that the workspace gives, where the manifest refers to it."""
        found = []
        for each in declared_dependencies(self.path, self.tree.files.get(self.path)):
            if each.versions.startswith("catalog:"):
                catalog, settings = _catalog_of(each.versions), self.beside_the_lock(_PNPM_WORKSPACE)
                ranges = toml_table(settings, "catalogs", catalog) or toml_table(settings, "catalog")
                found.append(replace(each, versions=ranges.get(each.name, each.versions)))
            elif each.versions == "workspace":
                found.append(self._shared_crate(each))
            elif each.group not in (BUILD, "workspace"):
                found.append(each)
        return found

    def _shared_crate(self, crate: Dependency) -> Dependency:
        root = posixpath.join(self.home, "Cargo.toml")
        name = toml_table(self.beside_the_lock("Cargo.toml"), "workspace", MAIN, crate.name).get("package", crate.name)
        shared = declared_dependencies(root, self.tree.files.get(root))
        ranges = [each.versions for each in shared if (each.name, each.group) == (name, "workspace")]
        return replace(crate, name=name, versions=" || ".join(ranges))

    @property
    def installed_into(self) -> list[str]:
        """The folders of the project that would hold its dependencies. Cargo and Go keep theirs elsewhere."""
        names = {"package.json": ["node_modules/"], "Cargo.toml": [], "go.mod": []}.get(
            self.manifest, [".venv/", "venv/"]
        )
        around = [self.home, self.folder, ""] if self.manifest.endswith((".txt", ".in")) else [self.home, self.folder]
        return [posixpath.join(folder, name) for folder in around for name in names]

    @property
    def install_command(self) -> str:
        if self.lock:
            command = _LOCKS[posixpath.basename(self.lock)].install
        else:
            command = _INSTALL_WITHOUT_LOCK.get(self.manifest, f"pip install -r {shlex.quote(self.manifest)}")
        return f"cd {shlex.quote(self.home)} && {command}" if self.home else command


def _is_among(path: str, folders: list[str], manifest: str) -> bool:
    return scope.matcher(scope.anchor(f"{folder}/{manifest}" for folder in folders))(path)


def _catalog_of(specifier: str) -> str:
    return specifier.removeprefix("catalog:") or "default"


def is_relevant(path: str) -> bool:
    name = posixpath.basename(path)
    return name in _LOCKS or name in (_PNPM_WORKSPACE, "go.work") or _is_manifest(path)


def _is_manifest(path: str) -> bool:
    is_requirements = path.endswith((".txt", ".in")) and is_manifest(path)
    return is_requirements or posixpath.basename(path) in _INSTALL_WITHOUT_LOCK


def changed_packages(before: Tree, after: Tree) -> Iterator[tuple[Package, Package]]:
    """Each package whose dependencies or lock file differ, as it is after and as it was before."""
    gone = {content for path, content in before.files.items() if path not in after.files}
    for path in filter(_is_manifest, after.files):
        if path not in before.files and after.files[path] in gone:  # It was only moved.
            continue
        with suppress(*_UNREADABLE):
            package, earlier = Package(after, path), Package(before, path)
            relocked = [lock for lock in package.locks if after.files[lock] != before.files.get(lock)]
            package.lock = next(iter(relocked), package.lock)  # Of two lock files, the project may keep up only one.
            if relocked or set(package.dependencies) != set(earlier.dependencies):
                yield package, earlier


def newly_unlocked(package: Package, earlier: Package) -> list[str]:
    """Where the lock file now disagrees with the manifest, and did not before."""
    if not package.lock:
        return []
    lock = _LOCKS[posixpath.basename(package.lock)]
    try:
        now = list(lock.lacks(package, package.tree.parsed(package.lock), package.dependencies))
        if now and package.lock in earlier.locks:
            old = set(lock.lacks(earlier, earlier.tree.parsed(package.lock), earlier.dependencies))
            now = [each for each in now if each not in old]
        removed = _removed(package, earlier) if lock.lists_the_manifest else []
        gone = set(lock.lacks(package, package.tree.parsed(package.lock), removed))
    except _UNREADABLE:
        return []
    changed = [each for each in now if each not in earlier.dependencies]
    if now and lock.lacks is _poetry:  # Its hash objects to all dependencies alike.
        now, removed = changed, _removed(package, earlier)
    still_there = [f"{each.name} (removed)" for each in removed if each not in gone]
    return list(dict.fromkeys([*map(str, now), *still_there]))


def _removed(package: Package, earlier: Package) -> list[Dependency]:
    names = {each.name for each in package.dependencies}
    return [each for each in earlier.dependencies if each.name not in names and each.group != "peerDependencies"]


# Each of the readers from here on gives those of the dependencies that its lock file lacks for a package.
def _npm(package: Package, lock: Table, wanted: list[Dependency]) -> Iterator[Dependency]:
    first_format = {f"node_modules/{name}": entry for name, entry in toml_table(lock, MAIN).items()}
    entries = toml_table(lock, "packages") or first_format
    folders = [PurePosixPath(package.member), *PurePosixPath(package.member).parents]
    for each in _to_be_locked(package, wanted):
        paths = (str(folder / "node_modules" / each.name) for folder in folders)
        entry = next((entries[path] for path in paths if path in entries), None)
        if entry is None or not admits(each.versions, entry.get("version", "")):
            yield each


def _to_be_locked(package: Package, wanted: list[Dependency]) -> list[Dependency]:
    """A Node package's dependencies, less peers and those that an override or a second entry may decide."""
    root = package.beside_the_lock("package.json")
    overrides = [
        *toml_table(root, "overrides"),
        *toml_table(root, "resolutions"),
        *toml_table(root, "pnpm", "overrides"),
    ]
    overrides += toml_table(package.beside_the_lock(_PNPM_WORKSPACE), "overrides")
    overridden = {name for key in overrides for name in re.findall(r"(?:@[\w.-]+/)?[\w.-]+", key)}
    own = [each for each in wanted if each.group != "peerDependencies"]
    ranges = defaultdict(set)
    for each in own:
        ranges[each.name].add(each.versions)
    known = {each.name for each in package.dependencies}
    return [
        each for each in own if each.name not in known or (each.name not in overridden and len(ranges[each.name]) == 1)
    ]


def _unlisted(package: Package, wanted: list[Dependency], listed: dict[str, str]) -> Iterator[Dependency]:
    for each in _to_be_locked(package, wanted):
        recorded = listed.get(each.name)
        if recorded is None or recorded.removeprefix("npm:") != each.versions.removeprefix("npm:"):
            yield each


def _in_groups(entry: object) -> Table:
    return toml_table(entry, "devDependencies") | toml_table(entry, MAIN) | toml_table(entry, "optionalDependencies")


def _parse_pnpm(text: str, source: str) -> Any:
    """The last document is the project's. Its long list of packages is not needed."""
    return load_yaml(text.rpartition("\n---\n")[2].partition("\npackages:")[0], source, typed=False)


def _pnpm(package: Package, lock: Table, wanted: list[Dependency]) -> Iterator[Dependency]:
    importer = toml_table(lock, "importers", package.member) if "importers" in lock else lock
    listed = toml_table(importer, "specifiers") or {
        name: entry["specifier"] for name, entry in _in_groups(importer).items()
    }
    for name, specifier in listed.items():
        if specifier.startswith("catalog:"):
            listed[name] = lock["catalogs"][_catalog_of(specifier)][name]["specifier"]
    return _unlisted(package, wanted, listed)


def _parse_bun(text: str, source: str) -> Any:
    return load_json(re.sub(r",(?=\s*+[]}])", "", text), source)


def _bun(package: Package, lock: Table, wanted: list[Dependency]) -> Iterator[Dependency]:
    return _unlisted(package, wanted, _in_groups(toml_table(lock, "workspaces", package.member.removeprefix("."))))


def _parse_yarn(text: str, source: str) -> Table:
    """Yarn 1 lists each range that anything asks for. Later versions also keep each workspace's own entry."""
    if "\n__metadata:" not in f"\n{text}":
        headings = re.findall(r"(?m)^([^\s#].*):$", text)
        return {"ranges": {entry.strip('"') for heading in headings for entry in heading.split(", ")}}
    workspaces = {}
    for block in text.split("\n\n"):
        if folder := re.search(r'\n  resolution: "[^"\n]+@workspace:([^"\n]+)"', block):
            workspaces[folder[1]] = next(iter(load_yaml(block, source, typed=False).values()))
    return {"workspaces": workspaces}


def _yarn(package: Package, lock: Table, wanted: list[Dependency]) -> Iterator[Dependency]:
    if "workspaces" in lock:
        yield from _unlisted(package, wanted, toml_table(lock, "workspaces", package.member, MAIN))
        return
    for each in _to_be_locked(package, wanted):
        is_local = each.name in package.tree.node_packages or re.match(r"\.|/|file:|link:", each.versions)
        is_removed = each not in package.dependencies  # Its entry may be there for another package's sake.
        if is_removed or not (is_local or f"{each.name}@{each.versions}" in lock["ranges"]):
            yield each


def _uv(package: Package, lock: Table, wanted: list[Dependency]) -> Iterator[Dependency]:
    project = toml_table(package.tree.parsed(package.path), "project")
    if "dynamic" in project and {MAIN, "optional-dependencies"}.intersection(project["dynamic"]):
        return
    own_name = python_name(project.get("name", ""))
    own: Table = next((entry for entry in lock.get("package", ()) if entry["name"] == own_name), {})
    if own and "metadata" not in own and MAIN in own:  # The first releases of uv did not record the manifest.
        return
    groups = toml_table(own, "metadata", "requires-dev") if own else toml_table(lock, "manifest", "dependency-groups")
    listed = defaultdict(list)
    for entries in (toml_table(own, "metadata").get("requires-dist", ()), *groups.values()):
        for entry in entries:
            listed[entry["name"]].append(entry)
    for each in wanted:
        if each.name != own_name and not any(_is_uvs_record(entry, each) for entry in listed[each.name]):
            yield each


def _is_uvs_record(entry: Table, wanted: Dependency) -> bool:
    def bounds(versions: str) -> set[tuple[str, str]]:
        found = re.findall(r"([<>=!~]+)\s*v?([\d.]*\d)", versions)
        return {(operator, re.sub(r"(?:\.0+)+$|(?<!\d)0+(?=\d)", "", release)) for operator, release in found}

    has_own_source = not entry.keys().isdisjoint(("git", "url", "path", "directory", "editable", "virtual"))
    return has_own_source or bounds(entry.get("specifier", "")) == bounds(wanted.versions)


def _poetry(package: Package, lock: Table, wanted: list[Dependency]) -> Iterator[Dependency]:
    """Poetry keeps a hash of the manifest's dependencies, and refuses to install if that differs."""
    if lock["metadata"]["content-hash"] not in _poetry_hashes(package.tree.parsed(package.path)):
        yield from wanted


def _poetry_hashes(manifest: Table) -> Iterator[str]:
    """As Poetry 1 makes it, then 2.0, then the releases that know dependency groups."""
    tool, project = toml_table(manifest, "tool", "poetry"), toml_table(manifest, "project")
    oldest_keys = (MAIN, "source", "extras", "dev-dependencies")
    own = {key: tool[key] for key in (*oldest_keys, "group") if key in tool}
    standard = {key: project[key] for key in ("requires-python", MAIN, "optional-dependencies") if key in project}
    second = {"project": standard, "tool": {"poetry": own}}
    third = {key: value for key, value in second.items() if value} | {
        "dependency-groups": manifest.get("dependency-groups")
    }
    for content in (dict.fromkeys(oldest_keys) | own, second, third):
        yield hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _cargo(package: Package, lock: Table, wanted: list[Dependency]) -> Iterator[Dependency]:
    own_name = toml_table(package.tree.parsed(package.path), "package").get("name")
    versions, listed = defaultdict(list), set()
    for crate in (*lock["package"], *filter(None, [lock.get("root")])):
        versions[crate["name"]].append(crate["version"])
        if crate["name"] == own_name and "source" not in crate:
            listed = {entry.split()[0] for entry in crate.get(MAIN, ())}
    for each in wanted:
        if each.name not in listed or not any(admits(each.versions, version) for version in versions[each.name]):
            yield each


def _parse_go_sum(text: str, source: str) -> Table:
    versions = defaultdict(set)
    for module, version in re.findall(r"(?m)^(\S+) ([^\s/]+)", text):
        versions[module].add(version)
    return dict(versions)


def _go(package: Package, lock: Table, wanted: list[Dependency]) -> Iterator[Dependency]:
    """In a workspace, another module or another sum file may supply what this one lacks."""
    if not any(posixpath.basename(path) == "go.work" for path in package.tree.files):
        yield from (each for each in wanted if not each.is_conditional and each.versions not in lock.get(each.name, ()))


class _Lock(Struct, frozen=True):
    manifest: str
    install: str
    parse: Callable[[str, str], Any]
    lacks: Callable[[Package, Table, list[Dependency]], Iterable[Dependency]]
    lists_the_manifest: bool = True  # Then a dependency that the manifest has lost is a disagreement too.


_LOCKS = {
    "pnpm-lock.yaml": _Lock("package.json", "pnpm install", _parse_pnpm, _pnpm),
    "yarn.lock": _Lock("package.json", "yarn install", _parse_yarn, _yarn),
    "bun.lock": _Lock("package.json", "bun install", _parse_bun, _bun),
    "npm-shrinkwrap.json": _Lock("package.json", "npm install", load_json, _npm, lists_the_manifest=False),
    "package-lock.json": _Lock("package.json", "npm install", load_json, _npm, lists_the_manifest=False),
    "uv.lock": _Lock("pyproject.toml", "uv sync", load_toml, _uv),
    "poetry.lock": _Lock("pyproject.toml", "poetry install", load_toml, _poetry, lists_the_manifest=False),
    "Cargo.lock": _Lock("Cargo.toml", "cargo fetch", load_toml, _cargo),
    "go.sum": _Lock("go.mod", "go mod download", _parse_go_sum, _go, lists_the_manifest=False),
}
_INSTALL_WITHOUT_LOCK = {
    "package.json": "npm install",
    "pyproject.toml": "pip install -e .",
    "Cargo.toml": "cargo fetch",
    "go.mod": "go mod download",
}
_WORKSPACE_KEYS = {
    "package.json": ("workspaces",),
    "pyproject.toml": ("tool", "uv", "workspace"),
    "Cargo.toml": ("workspace",),
}
_BY_SUFFIX: dict[str, Callable[[str, str], Any]] = {
    "json": load_json,
    "toml": load_toml,
    "yaml": lambda text, source: load_yaml(text, source, typed=False),
}


def not_installed(package: Package, earlier: Package, root: Path, users_checkout: Path) -> list[str]:
    """The new or altered dependencies that the installation under `root` lacks, if there is an installation.

    Cargo and Go need no such look: they build with the locked version, or not at all.
    """
    is_node = package.manifest == "package.json"
    known = {(each.name, each.versions) for each in earlier.dependencies}
    wanted = _to_be_locked(package, package.dependencies) if is_node else package.dependencies
    wanted = [each for each in wanted if not each.is_conditional and (each.name, each.versions) not in known]
    if not wanted or not package.installed_into:
        return []
    installed = _node_versions(package, root) if is_node else _python_versions(package, root, users_checkout)
    if installed is None:
        return []
    lacking = []
    for each in wanted:
        if not _is_in_use(each.group, earlier, installed):
            continue
        if each.name not in installed:
            lacking.append(str(each))
        elif not admits(each.versions, installed[each.name]):
            lacking.append(f"{each} ({installed[each.name]} is installed)")
    return list(dict.fromkeys(lacking))


def _is_in_use(group: str, earlier: Package, installed: dict[str, str]) -> bool:
    """Nobody installs every extra and group. One counts if most of what it had is there."""
    members = [each for each in earlier.dependencies if each.group == group and not each.is_conditional]
    if not members:
        return group in _USUAL_GROUPS and earlier.path in earlier.tree.files
    present = [each for each in members if each.name in installed]
    if group not in _USUAL_GROUPS:  # Groups may ask for different versions of one package.
        present = [each for each in present if admits(each.versions, installed[each.name])]
    return 2 * len(present) > len(members)


def _node_versions(package: Package, root: Path) -> dict[str, str] | None:
    """As Node finds them: the nearest `node_modules` wins."""
    folders = [root / folder for folder in package.installed_into if (root / folder).is_dir()]
    if not folders or (root / package.home / ".pnp.cjs").exists():
        return None
    versions = {}
    for folder in dict.fromkeys(folders):
        for file in (*folder.glob("[!.@]*/package.json"), *folder.glob("@*/*/package.json")):
            with suppress(InputError):
                manifest = toml_table(load_json(read_text(file), ""))
                versions[str(file.parent.relative_to(folder))] = str(manifest.get("version", ""))
    return versions


def _python_versions(package: Package, root: Path, users_checkout: Path) -> dict[str, str] | None:
    local = (root / folder for folder in package.installed_into if (root / folder / "pyvenv.cfg").is_file())
    environment = next(local, None) or python_environments.keyed_by(users_checkout / package.folder, os.environ)
    if environment is None:
        return None
    with suppress(OSError):
        if b"system-site-packages = true" in (environment / "pyvenv.cfg").read_bytes():
            return None
    versions = {}
    for record in environment.glob("lib/*/site-packages/*-*-info"):
        name, _, rest = record.stem.partition("-")
        versions[python_name(name)] = rest.partition("-")[0]
    return versions
