"""What a worker offers, worked out from its own clone, configuration and installed providers."""

from contextlib import suppress
from pathlib import Path
from typing import get_args

from msgspec import Struct

from aiox_delegate import providers
from aiox_delegate.attempt import start_run, work_site
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.batch.workers import remote_refs
from aiox_delegate.batch.workers.remote_refs import Remote
from aiox_delegate.calls import describe_call
from aiox_delegate.model.errors import ProviderMissingError
from aiox_delegate.model.execution import Sandbox

_LEVELS: tuple[Sandbox, ...] = get_args(Sandbox)
_REMOTE_SECONDS = 60


class WorkerPlan(Struct, frozen=True, kw_only=True):
    workdir: Path
    address: str
    remote: str
    project: str
    providers: tuple[str, ...]
    sandbox: Sandbox  # The widest level that an order may ask for.
    jobs: int


def levels_up_to(widest: str) -> tuple[Sandbox, ...]:
    return _LEVELS[: _LEVELS.index(widest) + 1]


def plan_worker(
    workdir: Path | None, address: str, remote: str, *, jobs: int, named: tuple[str, ...], sandbox: Sandbox | None
) -> WorkerPlan:
    site = work_site.find_site(workdir, git_required=True)
    assert site.git
    config = site.project.config
    start_run.require_enabled(config)
    hub = Remote(site.git, remote, remote_refs.after(_REMOTE_SECONDS))
    hub.require_known()
    hub.existing("HEAD")
    for name in named:
        _require_installed(site, name)
    return WorkerPlan(
        workdir=site.workdir,
        address=address,
        remote=remote,
        project=remote_refs.project_id(site.git),
        providers=tuple(dict.fromkeys(named)) or _installed(site),
        sandbox=sandbox or config.external_executors.default_sandbox,
        jobs=jobs,
    )


def _require_installed(site: Site, name: str) -> None:
    describe_call.executable(providers.find(name, site.project.config.providers), site.project.folder)


def _installed(site: Site) -> tuple[str, ...]:
    found = []
    for name in (*providers.BUILT_IN, *site.project.config.providers):
        with suppress(ProviderMissingError):
            _require_installed(site, name)
            found.append(name)
    if not found:
        problem = "this machine has no provider to serve"
        raise ProviderMissingError(problem, "install a provider's CLI; `aiox-delegate doctor` shows which ones work")
    return tuple(found)
