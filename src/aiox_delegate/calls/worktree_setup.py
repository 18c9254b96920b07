"""Running the project's `worktree.setup` commands. They run the baseline's code, so they keep the network."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aiox_delegate import providers
from aiox_delegate.calls import call_provider, run_check
from aiox_delegate.calls.seal import home, project_tools, tools, variables
from aiox_delegate.calls.seal.seal_copy import Seal, make_writable_folders
from aiox_delegate.changes import worktree
from aiox_delegate.git import stand_in
from aiox_delegate.git.runner import Git, clean_environment
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.run import Run
from aiox_delegate.process import confine, sandbox
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.process.sandbox.rules import Rule, Sandbox
from aiox_delegate.store.records import Record

_CACHES = """.cache .npm .yarn/berry .local/share/pnpm .pnpm-store .bun/install/cache .cargo/registry .cargo/git go/pkg
.m2/repository .gradle/caches .gradle/wrapper .nuget/packages .local/share/uv Library/Caches Library/pnpm""".split()
_CACHE_VARIABLES = "XDG_CACHE_HOME npm_config_cache PIP_CACHE_DIR UV_CACHE_DIR GOCACHE GOMODCACHE".split()
# A confined tool cannot make its own cache folder.
_MADE_ON_DEMAND = {".cache": "sh", ".npm": "npm", "go/pkg": "go", ".m2/repository": "mvn", ".cargo/registry": "cargo"}
# These tools would name the environment after the worktree's path, and checks see the tree at the checkout's.
_IN_PROJECT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}


def set_up(record: Record, run: Run, job: Job, git: Git, *, is_users_code: bool) -> None:
    """Once an executor has had a hand in the tree, the commands no longer see the user's home folder."""
    if not job.config.worktree.setup:
        return
    make_writable_folders(job, run.checkout)
    with _own_git_folder(git) as git_folder:
        for command in job.config.worktree.setup:
            seal = _seal(record, run, job, git_folder, is_users_code)
            result = run_check.run(record, run, job, Check(command, job.project), seal, "setup")
            if result.exit_code:
                last_line = result.tail.strip().rpartition("\n")[2]
                problem = f"the worktree's setup `{command}` exited with {result.exit_code}: {last_line}"
                raise InputError(problem, f"see {result.log}, and worktree.setup in the configuration")


@contextmanager
def _own_git_folder(git: Git) -> Iterator[Path]:
    """A worktree shares its settings and hooks with the user. An install step that writes them gets a stand-in."""
    folder, pointer = git.git_dir / "setup", git.root / ".git"
    head = git.text("rev-parse", "HEAD")
    history = stand_in.read_history(git, head, None, len(head))
    modules = folder.with_name("setup-modules")  # Submodules that were cloned here outlast the stand-in.
    modules.mkdir(exist_ok=True)
    worktree.remove_tree(folder)
    stand_in.create(folder, history, git.common_dir / "objects", git.git_dir / "index", stand_in.remotes(git))
    (folder / "modules").symlink_to(modules)
    original = pointer.read_bytes()
    write_atomic(pointer, b"gitdir: " + bytes(folder) + b"\n")
    try:
        yield folder
    finally:
        write_atomic(pointer, original)


def _seal(record: Record, run: Run, job: Job, git_folder: Path, is_users_code: bool) -> Seal:
    environment = _environment(run, job, is_users_code) | call_provider.push_block(record, run)
    users_home = Path.home().resolve()
    rules = [Rule(path.resolve(), "write") for path in confine.temporary_folders()]
    rules += _open_home(users_home) if is_users_code else _closed_home(users_home, environment)
    rules += [Rule(path, "read") for path in (run.checkout, record.store.home.parent)]
    rules += [
        Rule(record.store.home, "hidden"),
        *(Rule(users_home / name, "hidden") for name in providers.CREDENTIAL_FILES),
    ]
    granted = (run.checkout / job.project / os.path.expanduser(name) for name in job.config.review.writable)
    writable = (run.root, git_folder, git_folder.with_name("setup-modules"), *granted)
    rules += [Rule(path.resolve(), "write") for path in writable]
    return Seal(
        root=run.root,
        workdir=run.root / job.project,
        start_in=run.root,
        environment=environment,
        sandbox=Sandbox(rules=tuple(rules), workdir=run.root, network=True),
        means=_means(job, is_users_code),
    )


def _means(job: Job, is_users_code: bool) -> sandbox.Mechanism | None:
    if not job.config.review.confine:
        return None
    if sandbox.mechanism() is None and not is_users_code:
        problem = f"nothing here can confine worktree.setup on an executor's code: {sandbox.trouble()}"
        raise InputError(problem, f"{sandbox.fix()}, {run_check.UNCONFINED}")
    return sandbox.mechanism()


def _open_home(users_home: Path) -> list[Rule]:
    for cache, tool in _MADE_ON_DEMAND.items():
        if shutil.which(tool):
            with suppress(OSError):
                (users_home / cache).mkdir(parents=True)
    caches = [users_home / name for name in _CACHES]
    caches += [Path(os.environ[name]) for name in _CACHE_VARIABLES if os.environ.get(name, "").startswith("/")]
    return [Rule(users_home, "throwaway"), *(Rule(path.resolve(), "write") for path in caches)]


def _closed_home(users_home: Path, environment: dict[str, str]) -> list[Rule]:
    shown = [*home.shown(users_home, os.environ, is_writable=True).values()]
    shown += tools.in_environment(environment, (users_home,))
    inside = [path.resolve() for path in shown if users_home in path.resolve().parents]
    return [Rule(users_home, "hidden"), *(Rule(path, "throwaway") for path in inside)]


def _environment(run: Run, job: Job, is_users_code: bool) -> dict[str, str]:
    users = clean_environment()
    for_registries = variables.placeholders([run.root, run.root / job.project, Path.home()])
    environment = for_registries | variables.passed(users, job.config.review.env, network=True)
    environment["HOME"] = str(Path.home())
    if is_users_code:
        for name, value in users.items():
            is_harmless = not variables.looks_secret(name) and not name.startswith(providers.KEY_PREFIXES)
            if is_harmless or name in for_registries:
                environment[name] = value
    environment.pop("XDG_RUNTIME_DIR", None)  # It is read-only here, and tools do without it.
    environment |= _IN_PROJECT | variables.NO_DAEMONS
    environment |= project_tools.moved(environment, run.checkout, run.root, job.project, keyed=False)
    activated = project_tools.activated(environment, run.root, run.root, [job.project])
    return environment | {"PATH": activated["PATH"]}
