"""Running a project's command on code that an executor wrote: confined, and without anyone's keys."""

import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.calls import call_provider
from aiox_delegate.git.runner import clean_environment
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.config import seconds
from aiox_delegate.model.execution import Confinement
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import slug_of, uncoloured
from aiox_delegate.process import confine, editable_installs, supervise_process
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor

TAIL_LINES, TAIL_CHARACTERS = 60, 6000
_MOST_MOUNTS = 200
_SECRET_NAME = r"(?i).*(API_?KEY|ACCESS_KEY|_TOKEN|_SECRET|CREDENTIALS).*|SSH_AUTH_SOCK"
_CACHES = """.cache .npm .yarn/berry .local/share/pnpm/store .pnpm-store .bun/install/cache .cargo go/pkg .m2/repository
.gradle .nuget/packages .config/go/telemetry Library/Caches Library/pnpm/store""".split()
_CACHE_VARIABLES = (
    "XDG_CACHE_HOME npm_config_cache PIP_CACHE_DIR UV_CACHE_DIR CARGO_HOME CARGO_TARGET_DIR GOCACHE GOMODCACHE"
)
_MADE_ON_DEMAND = {".cache": "sh", ".npm": "npm", "go/pkg": "go", ".m2/repository": "mvn"}
# Inside a cache, but run or obeyed later by the user's own commands.
_NOT_CACHES = """.cargo/bin .cargo/env .cargo/config .cargo/config.toml .gradle/init.d .gradle/init.gradle
.gradle/gradle.properties"""


def confinement_note() -> str:
    mechanism = confine.mechanism()
    return f"confined by {mechanism}" if mechanism else f"NOT confined: {confine.FIX}"


def run(
    record: Record,
    owner: Run,
    job: Job,
    check: Check,
    root: Path,
    label: str,
    *,
    isolate: bool = True,
    extra: Callable[[dict[str, str]], dict[str, str]] | None = None,
) -> CheckResult:
    """With `isolate`, a path into the user's checkout leads to `root`'s code, so an editable install cannot mislead."""
    workdir = Path(os.path.normpath(root / check.folder))
    rules = _rules(record, owner, job, root, isolate) if confine.mechanism() else None
    argv = ["/bin/sh", "-c", check.command]
    name = f"checks/{label}-{slug_of(f'{check.folder} {check.command}').lstrip('.-')[:40]}-{os.urandom(2).hex()}.log"
    variables = _environment(owner, job, root, workdir) | call_provider.push_block(record, owner)
    if extra:
        variables |= extra(variables)
    started = time.monotonic()
    with run_dir.log_file(record, owner, name) as (path, log):

        def attempt(rules: Confinement | None) -> supervise_process.Ending:
            return supervise_process.run(
                confine.wrap(argv, rules, workdir) if rules else argv,
                cwd=workdir,
                environment=variables,
                token=owner.token,
                log=log,
                timeout=seconds(job.config.review.check_timeout, "review.check_timeout"),
                nests=False,
            )

        ending = attempt(rules)
        if rules and ending.exit_code and not ending.stop and _needs_folder_at_home(ending.stdout):
            ending = attempt(rules := replace(rules, throwaway=Path.home().resolve()))
    if ending.stop == "cancelled":
        raise supervise_process.Cancelled
    code = 124 if ending.stop else ending.exit_code
    return CheckResult(
        command=check.command,
        folder=check.folder,
        exit_code=code,
        timed_out=ending.stop is not None,
        seconds=round(time.monotonic() - started, 2),
        log=str(path),
        tail=_tail(ending.stdout, Redactor.of(record), TAIL_LINES if code else 5),
        unconfinable=bool(code and rules and confine.failed_to_set_up(ending.stdout, rules, workdir)),
    )


def _needs_folder_at_home(output: str) -> bool:
    """No list can name every tool that keeps its scratch files in a new hidden folder there, as nyc does."""
    refusals = (line for line in output.lower().splitlines() if "read-only file system" in line)
    return any(f"{Path.home()}/.".lower() in line and re.search("mkdir|director|errno 30", line) for line in refusals)


def _tail(output: str, redactor: Redactor, lines: int) -> str:
    """Redacted before it is cut, since a cut could leave part of a secret that no rule knows."""
    shown = redactor.text(uncoloured(output[-4 * TAIL_CHARACTERS :]))
    return "\n".join(shown.splitlines()[-lines:])[-TAIL_CHARACTERS:]


def _environment(owner: Run, job: Job, root: Path, workdir: Path) -> dict[str, str]:
    def is_secret(name: str) -> bool:
        return name.startswith(providers.KEY_PREFIXES) or bool(re.fullmatch(_SECRET_NAME, name))

    passed = job.config.review.env
    variables = {name: value for name, value in clean_environment().items() if name in passed or not is_secret(name)}
    if root != owner.checkout:
        for name in {"PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"}.intersection(variables):
            variables[name] = ":".join(_moved(part, owner.checkout, root) for part in variables[name].split(":"))
        variables |= editable_installs.redirection(variables, owner.checkout, root)
    # A criterion's plain `pytest` or `vitest` means the project's own, whether or not the caller has activated it.
    homes = dict.fromkeys((workdir, root / job.project))
    python = [
        f"{home}/{name}/bin" for home in homes for name in (".venv", "venv") if (home / name / "pyvenv.cfg").exists()
    ]
    node = [f"{home}/node_modules/.bin" for home in homes if (home / "node_modules").is_dir()]
    activated = [] if "VIRTUAL_ENV" in variables else python[:1]
    variables["PATH"] = ":".join([*activated, variables.get("PATH", os.defpath), *node])
    if root != owner.root:  # A scratch copy's files change faster than Python's cache notices.
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
        variables["CARGO_TARGET_DIR"] = str(root / "target")  # In a shared one, its builds would pass for the user's.
    return variables


def _moved(part: str, checkout: Path, root: Path) -> str:
    twin = root / Path(part).relative_to(checkout) if Path(part).is_relative_to(checkout) else None
    return str(twin) if twin and twin.exists() else part


def _rules(record: Record, owner: Run, job: Job, root: Path, isolate: bool) -> Confinement:
    home = Path.home()
    writable = (root, *_caches(home), *_extra_writable(owner, job))
    others = (record.store.home.parent, owner.run_dir.parent, owner.checkout, owner.root)
    guarded = (*_guarded(record, job, root), *others, *(home / name for name in _NOT_CACHES.split()))
    return Confinement(
        writable=writable,
        read_only=(
            *(path for path in guarded if not root.is_relative_to(path)),
            *[home] * (home not in (*writable, *confine.temporary_folders())),  # It may lie inside one of those.
        ),
        hidden=(record.store.home, *(home / name for name in providers.CREDENTIAL_FILES)),
        stand_in=(root, owner.checkout) if isolate and root != owner.checkout else None,
    )


def _guarded(record: Record, job: Job, root: Path) -> list[Path]:
    """What no change may touch, and no snapshot would lay at a check's door."""
    baseline = record.get("baseline", Baseline)
    names = [".git", f"{job.project}/.aiox"]
    if baseline:
        names += [*(f"{prefix}.git" for prefix in baseline.layers), *islice(baseline.kept, _MOST_MOUNTS)]
    return [root / name for name in names]


def _caches(home: Path) -> list[Path]:
    for cache, tool in _MADE_ON_DEMAND.items():
        if not (home / cache).exists() and shutil.which(tool):
            _make(home / cache)
    named = (Path(os.environ[name]) for name in _CACHE_VARIABLES.split() if os.path.isabs(os.environ.get(name, "")))
    return [*(home / name for name in _CACHES), *map(_make, named)]


def _extra_writable(owner: Run, job: Job) -> list[Path]:
    paths = (owner.checkout / job.project / os.path.expanduser(path) for path in job.config.review.writable)
    return [path if path.resolve().is_relative_to(owner.checkout) else _make(path) for path in paths]


def _make(folder: Path) -> Path:
    """A confined tool could not make it itself."""
    with suppress(OSError):
        folder.mkdir(parents=True)
    return folder
