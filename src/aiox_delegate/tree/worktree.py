"""Linked worktrees: the commit that one starts from, and the submodules and ignored files that make it work."""

import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from aiox_delegate.model.change import GITLINK
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.run import Run, ref_folder
from aiox_delegate.model.untracked import kind_of_folder
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Store, records_home
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git import ignore, user_index
from aiox_delegate.system.git.runner import Git, split
from aiox_delegate.tree import baseline
from aiox_delegate.tree.file_stats import OnDisk
from aiox_delegate.tree.working_state import stamp

INCLUDE_FILE = ".worktreeinclude"
_COPY = ("cp", "-cRPp") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
_PER_COPY = 500
_MAY_NAME_PATHS = r"/\.?bin/[^/]+\Z|\.(?:pth|egg-link)\Z|/_[^/]*editable[^/]*\Z"
_NEAR_THE_TOP = ("bin/*", ".bin/*", "*", "@*/*", "lib/python*/site-packages/*")
_LARGEST_SCRIPT = 1 << 20

_UNCOMMITTED = "Uncommitted work at launch"


def starting_commit(store: Store, run: Run, git: Git, *, uncommitted: bool) -> str:
    head = git.resolve("HEAD")
    if head and not uncommitted:
        return head
    tree = baseline.survey_for(store, run, git).trees()[""]
    if head and tree == git.tree_of(head):
        return head
    return git.commit(tree, [head], _UNCOMMITTED)


def holds_uncommitted_work(git: Git, commit: str) -> bool:
    """Whether `starting_commit` made this commit, on top of the user's last one."""
    return git.text("cat-file", "commit", commit).endswith(f"\n\n{_UNCOMMITTED}")


def is_users_commit(run: Run, commit: str) -> bool:
    """In a batch, a task may start from what the executors of earlier tasks wrote."""
    return run.batch is None or Git.discover(run.checkout).is_ancestor(commit, "HEAD")


def checkout_stamp(store: Store, git: Git) -> str:
    return stamp(git, lambda path: is_own(store.home, git.root / path))


def left_behind(store: Store, git: Git, exempt: Collection[str]) -> tuple[str, ...]:
    """A warning, if the checkout holds work that a worktree made from HEAD will lack."""
    paths = (line.path for line in user_index.status(git, untracked="no"))
    missed = [path for path in paths if path not in exempt and not is_own(store.home, git.root / path)]
    if not missed:
        return ()
    return (f"work starts from HEAD, without your changes to {some(missed)}; --allow-dirty takes them in",)


def integrated_ref(batch: str) -> str:
    return f"{ref_folder(batch)}integrated"


def branch_head(git: Git, batch: str) -> str:
    """The commit from which a batch's next task starts."""
    head = git.resolve(integrated_ref(batch))
    if head is None:
        problem = f"the git refs that held the work of the batch {batch} are gone"
        raise RepositoryError(problem, "reject it, and start the batch again")
    return head


def add(store: Store, path: Path, commit: str, *, reuse: bool = False) -> Git:
    """Makes a detached worktree at `commit`. One that is reused keeps its ignored files, and nothing else."""
    if reuse and (path / ".git").is_file():
        reconnect(store, path)
    else:
        remove_tree(path)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with store.lock("worktrees"):  # Git stumbles over another worktree that is half registered.
            _shared(store)("worktree", "add", "--force", "--force", "--detach", "--no-checkout", str(path), commit)
    git = Git.discover(path)
    if reuse:
        git.set_refs({"HEAD": commit})
    keys, own_keys = git.common_dir / "git-crypt", git.git_dir / "git-crypt"
    if keys.is_dir() and not own_keys.exists():  # git-crypt looks for its key in each worktree's own git folder.
        own_keys.symlink_to(keys)
    git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    if reuse:
        git("clean", "-dfq")
    return git


def reconnect(store: Store, path: Path) -> None:
    """A worktree loses sight of its repository when that is moved."""
    if (path / ".git").is_file() and records_home(path) != store.home:
        with store.lock("worktrees"):
            _shared(store).porcelain.repair_worktree(path)


def _shared(store: Store) -> Git:
    return Git.of_objects(store.home.parent)


def remove(store: Store, path: Path) -> None:
    """Forgets this worktree alone: `git worktree prune` would also drop the user's on a drive that is not mounted."""
    for folder in path.glob("*/"):
        if not folder.is_symlink():
            remove_tree(folder)  # The bulk goes without the lock. The top goes last, so that a kill leaves a trace.
    repository = _shared(store).porcelain
    with store.lock("worktrees"):
        if not repository.remove_worktree(path):
            remove_tree(path)
            repository.remove_worktree(path)


def remove_tree(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    if path.is_dir() and not path.is_symlink():  # Go's module cache, for one, makes its folders read-only.
        path.chmod(stat.S_IRWXU)
        for folder, names, _ in os.walk(path):
            for name in names:
                if not Path(folder, name).is_symlink():
                    Path(folder, name).chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def check_out(git: Git, checkout: Path) -> list[str]:
    """Clones each submodule from the user's own copy. Gives those whose commit the user does not have."""
    if not (git.root / ".gitmodules").is_file():
        return []
    missing = []
    for path, commit in _gitlinks(git).items():
        original, target = checkout / path, git.root / path
        if not (original / ".git").exists():
            continue
        if not (target / ".git").exists():
            source = Git.discover(original)
            options = ("--quiet", "--no-checkout", "--template=", f"--config=lfs.storage={source.common_dir}/lfs")
            Git(git.root)(
                "clone", *options, "--", str(source.common_dir), str(target), settings=("safe.bareRepository=all",)
            )
            Git.discover(target)("remote", "remove", "origin")  # A push from here must not reach the user's copy.
        module = Git.discover(target)
        if module.succeeds("checkout", "--quiet", "--force", "--detach", commit):
            missing += [f"{path}/{inner}" for inner in check_out(module, original)]
        else:
            missing.append(path)
    return missing


def _gitlinks(git: Git) -> dict[str, str]:
    links = {}
    for line in split(git("ls-files", "-z", "--stage")):
        facts, _, path = line.partition("\t")
        mode, commit, _ = facts.split()
        if mode == GITLINK:
            links[path] = commit
    return links


def included(git: Git) -> list[str]:
    """The ignored files and folders that `.worktreeinclude` names, in gitignore's syntax."""
    file = git.root / INCLUDE_FILE
    if not file.is_file():
        return []
    others = ("ls-files", "-z", "--others", "--ignored", "--directory")
    ignored, named = (set(split(git(*others, rules))) for rules in ("--exclude-standard", f"--exclude-from={file}"))
    both = {path for path in named if ignore.covering(path, ignored)}
    both |= {path for path in ignored if ignore.covering(path, named)}
    return sorted(path for path in both if ignore.covering(path.rstrip("/"), both) in (None, path))


def dependencies(root: Path, lines: Iterable[user_index.StatusLine]) -> list[str]:
    """The untracked folders of installed packages."""
    found = []
    for line in lines:
        # A virtual environment may ignore itself, and git then lists what it holds.
        path = line.path.removesuffix("pyvenv.cfg")
        is_installed = line.is_ignored or (line.is_untracked and not path.endswith("vendor/"))
        if path and is_installed and kind_of_folder(f"{path.rstrip('/')}/", OnDisk(root)) == "dependency":
            found.append(path)
    return found


def copy_in(source: Path, target: Path, entries: Collection[str], seen_at: Path | None = None) -> None:
    """Copies, sharing blocks where the file system can. Paths into `source` are turned to `seen_at`, or to `target`."""
    paths = sorted((Path(entry) for entry in entries), key=lambda path: path.parent)
    wanted = [path for path in paths if os.path.lexists(source / path) and not os.path.lexists(target / path)]
    for folder, group in groupby(wanted, key=lambda path: path.parent):
        sources = [source / path for path in group]
        (target / folder).mkdir(parents=True, exist_ok=True)
        for start in range(0, len(sources), _PER_COPY):
            _copy(sources[start : start + _PER_COPY], target / folder)
    if seen_at == source:
        return
    for path in wanted:
        for file in _files_and_links(target / path):
            relocate_file(file, file.removeprefix(f"{target}/"), source, seen_at or target)


def unshare(root: Path, entries: Collection[str]) -> None:
    """Puts a copy in the place of each entry that is a link out of the worktree."""
    for link in (root / entry for entry in entries):
        if link.is_symlink() and link.exists() and not (original := link.resolve()).is_relative_to(root):
            link.unlink()
            _copy([original], link)


def _copy(sources: Sequence[Path], target: Path) -> None:
    done = subprocess.run([*_COPY, *sources, target], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RepositoryError(f"cannot copy to {target}: {done.stderr[-300:]}", "check the free space")


def relocate_file(copy: str | Path, path: str, source: Path, target: Path) -> None:
    """An editable install or a workspace link would otherwise load the original's code. `path` is its place in both."""
    if source == target:
        return
    with suppress(OSError):
        if os.path.islink(copy):
            _relocate_link(Path(copy), path, source, target)
        elif re.search(_MAY_NAME_PATHS, f"/{path}"):
            _relocate_text(Path(copy), source, target)


def relocate_programs(source: Path, folder: str, target: Path, into: Path) -> bool:
    """Puts relocated copies of a dependency folder's programs and editable installs into `into`, if there are any."""
    for original in {file for pattern in _NEAR_THE_TOP for file in (source / folder).glob(pattern)}:
        inside = original.relative_to(source / folder)
        if os.path.realpath(original.parent) != str(original.parent) or not _names(original, source):
            continue
        (into / inside).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(original, into / inside, follow_symlinks=False)
        relocate_file(into / inside, f"{folder}{inside}", source, target)
    return into.exists()


def _names(file: Path, folder: Path) -> bool:
    if file.is_symlink():
        return file.readlink().is_relative_to(folder)
    is_script = re.search(_MAY_NAME_PATHS, str(file)) and file.is_file() and file.stat().st_size < _LARGEST_SCRIPT
    return bool(is_script) and bytes(folder) in file.read_bytes()


def _relocate_link(link: Path, path: str, source: Path, target: Path) -> None:
    wanted = Path(os.path.normpath((source / path).parent / link.readlink()))
    if wanted.is_relative_to(source):
        wanted = target / wanted.relative_to(source)
    if Path(os.path.normpath((target / path).parent / link.readlink())) != wanted:
        link.unlink()
        link.symlink_to(wanted)


def _relocate_text(file: Path, source: Path, target: Path) -> None:
    if file.stat().st_size >= _LARGEST_SCRIPT:
        return
    text = file.read_bytes()
    if bytes(source) in text and b"\0" not in text:
        pieces = re.split(re.escape(bytes(source)) + rb"(?![\w.-])", text)
        write_atomic(file, bytes(target).join(pieces))


def _files_and_links(top: Path) -> Iterator[str]:
    if top.is_symlink() or not top.is_dir():
        yield str(top)
        return
    for folder, folders, files in os.walk(top):
        yield from (f"{folder}/{name}" for name in files)
        yield from (f"{folder}/{name}" for name in folders if os.path.islink(f"{folder}/{name}"))
