"""Where work would happen: the working directory, its repository and its settings."""

import os
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.config import Config
from aiox_delegate.model.errors import InputError, RepositoryError
from aiox_delegate.model.job import Options
from aiox_delegate.model.scope import Scope, is_covered, literal, literal_start, may_overlap
from aiox_delegate.model.task import Task
from aiox_delegate.project import load_config
from aiox_delegate.project.load_config import Project
from aiox_delegate.system.git.runner import Git, split


@lru_cache(maxsize=256)
def _relative(path: Path, start: Path) -> str:
    """Each task of a batch asks about the same few paths."""
    return os.path.relpath(path, start)


@lru_cache(maxsize=1)
def _tracked_rules(git: Git) -> list[str]:
    return split(git("ls-files", "-z", "--", *(f":(glob)**/{name}" for name in load_config.FOLDER_RULES)))


class Site(Struct, frozen=True):
    """Where work would happen."""

    workdir: Path
    git: Git | None
    project: Project
    _located: dict[Path, str | None] = {}  # The answers of `locate`, since each task of a batch asks again.

    @property
    def root(self) -> Path:
        return self.git.root if self.git else self.workdir

    def from_root(self, path: Path) -> str:
        return _relative(path, self.root)

    def from_workdir(self, path: Path) -> str:
        return _relative(path, self.workdir)

    def locate(self, file: Path) -> str | None:
        """Where a file really lies, from the root. None if that is outside the repository."""
        if file not in self._located:
            real = file.resolve()
            self._located[file] = self.from_root(real) if real.is_relative_to(self.root) else None
        return self._located[file]

    def rules_for(self, allowed: Scope) -> list[Path]:
        """The rule files of the folders in this scope and above it, from the top down."""
        names = set(_tracked_rules(self.git)) if self.git else set()
        for pattern in allowed.allowed:  # A rule file that git does not have is found where the scope names its folder.
            start = Path(literal_start(pattern))
            names |= {str(folder / name) for folder in (start, *start.parents) for name in load_config.FOLDER_RULES}
        found = []
        for name in sorted(names, key=lambda name: (name.count("/"), name)):
            folder = literal(os.path.dirname(name))
            applies = not folder or any(may_overlap(f"{folder}/**", pattern) for pattern in allowed.allowed)
            is_closed = folder and is_covered(f"{folder}/", allowed.forbids)
            if applies and not is_closed and not name.startswith("../") and os.path.isfile(self.root / name):
                found.append(self.root / name)
        return found

    def files_under(self, folder: Path) -> list[str]:
        """The files that git does not ignore, from that folder. Outside a repository there are none."""
        if self.git is None:
            return []
        listed = split(self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        prefix = "" if folder == self.root else f"{self.from_root(folder)}/"
        return [name.removeprefix(prefix) for name in listed if name.startswith(prefix)]


def find_site(workdir: Path | None, *, git_required: bool, frozen: Config | None = None) -> Site:
    folder = (workdir or Path.cwd()).resolve()
    if not folder.is_dir():
        raise InputError(f"the working directory {folder} does not exist", "create it, or correct -d")
    try:
        git = Git.discover(folder)
    except RepositoryError:
        if git_required:
            raise
        git = None
    return Site(folder, git, load_config.load(folder, git.root if git else None, frozen))


def launch_site(options: Options, *, dry_run: bool) -> Site:
    return find_site(options.workdir, git_required=not (options.skip_git_check or dry_run))


def task_site(site: Site, task: Task) -> Site:
    """Foundry names a task's folder from its `sandbox/`, which a project of one repository does not have."""
    name = task.working_directory or task.project_id
    if not name:
        return site
    for folder in ((site.workdir / "sandbox" / name).resolve(), (site.workdir / name).resolve()):
        if folder.is_dir() and folder.is_relative_to(site.root):
            return site if folder == site.workdir else find_site(folder, git_required=site.git is not None)
    must_exist = task.working_directory or (site.workdir / "sandbox").is_dir()
    if must_exist and name.strip("/") != site.workdir.name:
        hint = f"create it, or correct {'working_directory' if task.working_directory else 'project_id'}"
        raise InputError(f"task {task.id} names a folder {name}, which is not in {site.workdir} or its sandbox/", hint)
    return site
