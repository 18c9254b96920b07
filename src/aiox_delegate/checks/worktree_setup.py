"""Running the project's `worktree.setup` commands. They run the baseline's code, so they keep the network."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.checks import scratch_copy, sealed_shell, variables
from aiox_delegate.checks.home import PrivateFolders
from aiox_delegate.checks.seal import Grants, Seal, away_from_the_user, hidden_folders
from aiox_delegate.checks.sealed_shell import CheckSite
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.providers import call_provider
from aiox_delegate.store.records import Record
from aiox_delegate.system import sandbox
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git import stand_in
from aiox_delegate.system.git.runner import Git, clean_environment
from aiox_delegate.system.sandbox.rules import Mechanism, Rule, Sandbox
from aiox_delegate.tree import extras, worktree

_CACHES = """.cache .npm .yarn/berry .local/share/pnpm .pnpm-store .bun/install/cache .cargo/registry .cargo/git go/pkg
.m2/repository .gradle/caches .gradle/wrapper .nuget/packages .local/share/uv Library/Caches Library/pnpm""".split()
_CACHE_VARIABLES = "XDG_CACHE_HOME npm_config_cache PIP_CACHE_DIR UV_CACHE_DIR GOCACHE GOMODCACHE".split()
# A confined tool cannot make its own cache folder.
_MADE_ON_DEMAND = {".cache": "sh", ".npm": "npm", "go/pkg": "go", ".m2/repository": "mvn", ".cargo/registry": "cargo"}
# These tools would name the environment after the worktree's path, and checks see the tree at the checkout's.
_IN_PROJECT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}
_MODULES = "setup-modules"  # Submodules are cloned into this folder, which outlasts the stand-in for `.git`.


def set_up(record: Record, run: Run, job: Job, git: Git, *, is_users_code: bool) -> None:
    """Once an executor has had a hand in the tree, the commands get no more than a check, but for the network."""
    if not job.config.worktree.setup:
        return
    means = _means(job, is_users_code)
    grants = Grants(job.config.review, run.checkout, job.project)
    grants.make_folders()
    site = CheckSite.of(record, run, job)
    users_objects = record.store.home.parent / "objects"  # A scratch copy borrows these.
    objects = [git.common_dir / "objects", users_objects, *stand_in.borrowed_folders(users_objects)]
    with _own_git_folder(git) as git_folder, ExitStack() as cleanup:
        private = PrivateFolders(git_folder / "private", run.checkout, means)
        shown = [] if is_users_code else cleanup.enter_context(private.prepared([*grants.readable, *grants.writable]))
        for command in job.config.worktree.setup:
            if is_users_code:
                environment, rules = _as_the_user(run, job)
            else:
                environment, rules = _as_a_check(run, job, private, shown, grants)
            rules += [Rule(path, "read") for path in objects]
            rules += [Rule(record.store.home, "hidden"), *grants.rules()]
            rules += [Rule(path, "write") for path in (run.root, git_folder, git_folder.with_name(_MODULES))]
            rights = Sandbox(rules=tuple(rules), workdir=run.root, network=True)
            seal = Seal(root=run.root, start_in=run.root, sandbox=rights, means=means)
            environment = _in_worktree(environment, run, job) | call_provider.push_block(record, run)
            with sealed_shell.sealed_shell(site, seal, "setup") as shell:
                _require_success(shell.run(Check(command, job.project), environment)[0])


def _require_success(result: CheckResult) -> None:
    if result.exit_code:
        last_line = result.tail.strip().rpartition("\n")[2]
        problem = f"the worktree's setup `{result.command}` exited with {result.exit_code}: {last_line}"
        raise InputError(problem, f"see {result.log}, and worktree.setup in the configuration")


@contextmanager
def _own_git_folder(git: Git) -> Iterator[Path]:
    """A worktree shares its settings and hooks with the user. An install step that writes them gets a stand-in."""
    folder, pointer = git.git_dir / "setup", git.root / ".git"
    head = git.text("rev-parse", "HEAD")
    history = stand_in.read_history(git, head, None, len(head))
    modules = folder.with_name(_MODULES)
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
        worktree.remove_tree(folder / "private")
        worktree.remove_tree(folder / "caches")


def _means(job: Job, is_users_code: bool) -> Mechanism | None:
    if not job.config.review.confine:
        return None
    if sandbox.mechanism() is None and not is_users_code:
        problem = f"worktree.setup would run the executor's code, and no sandbox can confine it: {sandbox.trouble()}"
        raise InputError(problem, f"{sandbox.fix()}, {sealed_shell.UNCONFINED}")
    return sandbox.mechanism()


def _as_the_user(run: Run, job: Job) -> tuple[dict[str, str], list[Rule]]:
    """The home folder can be read and its caches written, and a private registry gets its token."""
    users, users_home = clean_environment(), Path.home().resolve()
    environment = variables.placeholders([run.root, run.root / job.project, users_home])
    for name, value in users.items():
        is_harmless = not variables.looks_secret(name) and not name.startswith(providers.KEY_PREFIXES)
        if is_harmless or name in environment or variables.is_granted(name, job.config.review.env):
            environment[name] = value
    environment.pop("XDG_RUNTIME_DIR", None)  # It is read-only here, and tools do without it.
    rules = [Rule(path.resolve(), "write") for path in sandbox.temporary_folders()]
    rules += [Rule(users_home, "throwaway"), *(Rule(path.resolve(), "write") for path in _caches(users_home))]
    rules += [Rule(users_home / name, "hidden") for name in providers.CREDENTIAL_FILES]
    return environment, [*rules, Rule(run.checkout, "read")]


def _caches(users_home: Path) -> list[Path]:
    for cache, tool in _MADE_ON_DEMAND.items():
        if shutil.which(tool):
            with suppress(OSError):
                (users_home / cache).mkdir(parents=True)
    named = [Path(os.environ[name]) for name in _CACHE_VARIABLES if os.environ.get(name, "").startswith("/")]
    return [*(users_home / name for name in _CACHES), *named]


def _as_a_check(
    run: Run, job: Job, private: PrivateFolders, shown: list[Path], grants: Grants
) -> tuple[dict[str, str], list[Rule]]:
    environment = variables.placeholders([run.root, run.root / job.project])
    environment |= variables.passed(clean_environment(), job.config.review.env, network=True) | private.variables()
    hidden = hidden_folders(run.checkout, (), is_covered=False)
    settled = list(map(Path.resolve, grants.writable))
    needed = variables.tools_in_environment(environment, hidden)
    return environment, away_from_the_user(hidden, private, shown, needed, settled)


def _in_worktree(environment: dict[str, str], run: Run, job: Job) -> dict[str, str]:
    """Leads the tools away from the user's checkout, and to the worktree."""
    environment = environment | _IN_PROJECT | variables.NO_DAEMONS
    environment |= variables.moved(environment, run.checkout, run.root, job.project, keyed=False)
    activated = variables.activated(environment, run.root, run.root, [job.project])
    return environment | {"PATH": activated["PATH"]}


@contextmanager
def set_up_copy(record: Record, run: Run, job: Job, source: Git, tree: str) -> Iterator[Path]:
    """A scratch copy of a tree that holds an executor's work, set up from what the run's own tree has installed."""
    store = record.store
    with scratch_copy.as_repository(store, source, tree) as git:
        worktree.reconnect(store, run.root)
        worktree.check_out(git, run.root)
        installed = extras.as_found(run.root, store.runs)
        worktree.copy_in(run.root, git.root, (*installed.dependencies, *installed.files))
        set_up(record, replace(run, root=git.root), job, git, is_users_code=False)
        yield git.root
