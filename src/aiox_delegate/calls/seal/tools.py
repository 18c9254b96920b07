"""Finding the programs and packages that a check needs inside the folders that are hidden from it."""

import hashlib
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from aiox_delegate.process import python_environments

# A folder with one of these is an installation, and nobody's project or settings.
_INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "release", "VERSION", "lib", "libexec")
_FOLDER_VARIABLES = """VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYTHONHOME PYTHONUSERBASE PYENV_ROOT NODE_PATH NVM_DIR
VOLTA_HOME PNPM_HOME GOROOT GOMODCACHE RUSTUP_HOME JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME
GEM_PATH BUNDLE_PATH ASDF_DATA_DIR MISE_DATA_DIR LD_LIBRARY_PATH PKG_CONFIG_PATH WORKON_HOME UV_CACHE_DIR
UV_PYTHON_INSTALL_DIR UV_PROJECT_ENVIRONMENT PIP_CACHE_DIR POETRY_CACHE_DIR POETRY_VIRTUALENVS_PATH PRE_COMMIT_HOME
COREPACK_HOME PLAYWRIGHT_BROWSERS_PATH SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
NODE_EXTRA_CA_CERTS""".split()
_PARTS_OF_HOMES = {"CARGO_HOME": ("bin", "registry", "git"), "GOPATH": ("bin", "pkg")}


def in_environment(variables: Mapping[str, str], closed: tuple[Path, ...]) -> Iterator[Path]:
    """`closed` holds the hidden folders. Aiox-delegate's own Python counts, since a check may run it."""
    for folder in _absolute(variables.get("PATH", "")):
        if _is_closed(folder, closed):
            yield _installation(folder)
            yield from _linked_installations(folder, closed)
    for name in _FOLDER_VARIABLES:
        yield from _absolute(variables.get(name, ""))
    for name, parts in _PARTS_OF_HOMES.items():
        yield from (folder / part for folder in _absolute(variables.get(name, "")) for part in parts)
    yield from (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2])


def installation_folders(variables: Mapping[str, str], checkout: Path, project: str) -> tuple[str, ...]:
    """The folders outside the repository from which a check takes its programs and packages."""
    programs = _absolute(variables.get("PATH", ""))
    if environment := python_environments.keyed_by(checkout / project, variables):
        programs.append(environment / "bin")
    packages = [site for folder in programs for site in folder.parent.glob("lib/python*/*-packages")]
    packages += [folder for name in ("PYTHONPATH", "NODE_PATH") for folder in _absolute(variables.get(name, ""))]
    return tuple(dict.fromkeys(str(each) for each in (*programs, *packages) if not each.is_relative_to(checkout)))


def stamp(folders: Iterable[str]) -> str:
    """Changes when something is installed into one of these folders. A package's version stands in a name."""
    facts = []
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.startswith((".", "__pycache__")):
                    facts.append((entry.path, 0 if entry.is_dir() else entry.stat(follow_symlinks=False).st_mtime_ns))
    return hashlib.sha256(ascii(sorted(facts)).encode()).hexdigest()[:32]


def in_command(command: str, home: Path) -> Iterator[Path]:
    """Whoever wrote a path into a check meant it to be read. In a dot folder at home, only a program is."""
    try:
        words = shlex.split(command)
    except ValueError:
        return
    for word in words:
        path = Path(os.path.normpath(re.sub(r"^(?:~|\$HOME)(?=/)", lambda _: str(home), word.rpartition("=")[2])))
        if not path.is_absolute() or not os.path.exists(path):
            continue
        if path.is_file() and os.access(path, os.X_OK) and path.parent.name == "bin":
            yield from _program_folders(path)
        elif not (path.is_relative_to(home) and "/." in f"/{path.relative_to(home)}"):
            yield path


def behind_dependencies(folders: Iterable[Path]) -> Iterator[Path]:
    """The interpreter of a virtual environment, and packages that are linked or installed from elsewhere."""
    for folder in folders:
        yield folder.resolve()
        if os.path.exists(folder / "pyvenv.cfg"):
            yield from _program_folders(folder / "bin/python")
            for listing in folder.glob("lib/python*/site-packages/*.pth"):
                with suppress(OSError):
                    lines = os.fsdecode(listing.read_bytes()).splitlines()
                    yield from (Path(line) for line in lines if line.startswith("/"))
        elif folder.name == "node_modules":
            for scope in (folder, *folder.glob("@*/")):
                yield from (link.resolve() for link in _links(scope))


def _program_folders(program: Path) -> Iterator[Path]:
    yield _installation(program.parent)
    yield _installation(program.resolve().parent)


def _installation(folder: Path) -> Path:
    """A folder of programs, or the whole installation if it belongs to one."""
    parent = folder.parent
    if parent.name == "node_modules":
        return parent
    if folder.name not in ("bin", "sbin") or parent.name == ".local" or parent == Path.home():
        return folder
    is_installation = any(os.path.exists(parent / mark) for mark in _INSTALLATION_MARKS)
    return parent if is_installation and not os.path.exists(parent / ".git") else folder


@cache
def _linked_installations(folder: Path, closed: tuple[Path, ...]) -> set[Path]:
    targets = {os.path.dirname(os.path.normpath(folder / link.readlink())) for link in _links(folder)}
    return {_installation(Path(target).resolve()) for target in targets if _is_closed(Path(target), closed)}


def _links(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry.path) for entry in entries if entry.is_symlink()]
    except OSError:
        return []


def _absolute(value: str) -> list[Path]:
    return [Path(part) for part in value.split(":") if part.startswith("/")]


def _is_closed(path: Path, closed: tuple[Path, ...]) -> bool:
    starts = tuple(f"{folder}/" for folder in closed)
    return f"{path}/".startswith(starts) or f"{os.path.realpath(path)}/".startswith(starts)
