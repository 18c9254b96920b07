"""`init`: turning delegation on in a project, and teaching an agent to use it."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.api import diagnose
from aiox_delegate.api.diagnose import Progress
from aiox_delegate.api.set_up_agent import AgentSetup, UsersStep, Written
from aiox_delegate.checks.trial import CheckTrial, TriedCheck
from aiox_delegate.model.config import AUTO_JUDGE, NO_JUDGE, ReviewSettings
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.untracked import may_be_generated
from aiox_delegate.project import load_config, propose_checks, propose_scope
from aiox_delegate.project.load_config import Project
from aiox_delegate.project.toolchains.proposal import Proposal
from aiox_delegate.run import work_site
from aiox_delegate.run.work_site import Site
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.system import callers_sandbox, read_input
from aiox_delegate.system.read_input import read_bytes, read_text
from aiox_delegate.system.read_yaml import load_yaml

_COMMITS_TO_LEARN_FROM = 500
_COMMAND_NOT_FOUND = 127


class Initialised(Struct, frozen=True):
    status: str
    config: Path
    checks: tuple[str, ...]
    no_worse: tuple[str, ...]
    judge: str | None
    scope: tuple[str, ...]
    skills: list[Path]
    wrote: list[Written]
    to_do: list[UsersStep]
    warnings: tuple[str, ...] = ()


class _CheckCandidate(Struct, frozen=True):
    """A proposal, and what came of it if it was tried."""

    proposal: Proposal
    tried: TriedCheck | None = None

    @property
    def left_out(self) -> str | None:
        """What has to be done before it can be a check."""
        if self.tried is None:
            return self.proposal.lacks and f"install {self.proposal.lacks}"
        result = self.tried.result
        if result.missing_program or result.exit_code == _COMMAND_NOT_FOUND:
            return f"install {result.missing_program or 'the program that it calls'}"
        # Tests stay, since no review may pass without them. A linter that the sandbox stops has not really started.
        if self.proposal.kind != "test" and self.tried.standing == "stops-early" and result.advice:
            return f"{result.advice}; mend that"
        return None

    @property
    def works(self) -> bool:
        if self.tried is None or self.tried.standing == "not-run":
            return not self.left_out
        does_its_work = self.tried.standing in ("passes", "red")
        return does_its_work and (self.proposal.kind != "test" or diagnose.ran_tests(self.tried))


def init(
    folder: Path | None = None,
    agents: Sequence[str] = (),
    *,
    trial: bool = True,
    judge: bool = True,
    progress: Progress = lambda _: None,
) -> Initialised:
    """Without `folder`, the project is the one that the current folder is in. Nothing of the user's is overwritten."""
    site = work_site.find_site(folder, git_required=False)
    home = site.workdir if folder else site.project.folder
    callers_sandbox.require_outside(home)
    path = home / load_config.OWN_FILE
    candidates = []
    if path.exists():
        status = _complete(path, site, home)
    else:
        candidates = _find_checks(site, home, progress, trial=trial)
        status = _create(path, site, home, [each for each in candidates if not each.left_out], judge=judge)
    root = site.root if site.git else None
    project = load_config.load(home, root)
    setup = AgentSetup(home, site.root, project.config)
    setup.set_up(agents)
    review, warnings = project.config.review, tuple(_warnings(project, root, candidates))
    scope = project.config.scope.default
    chosen = None if review.judge == NO_JUDGE else review.judge
    return Initialised(
        status, path, review.checks, review.no_worse, chosen, scope, setup.skills, setup.wrote, setup.to_do, warnings
    )


def _find_checks(site: Site, home: Path, progress: Progress, *, trial: bool) -> list[_CheckCandidate]:
    known = {command for command, _ in site.project.aidf_checks}
    proposals = [each for each in propose_checks.propose_checks(home) if each.command not in known]
    settings = replace(site.project.config, review=ReviewSettings())
    sandbox = CheckTrial(site.git, home, settings) if site.git and trial and proposals else None

    def attempt(proposal: Proposal) -> _CheckCandidate:
        if sandbox is None or proposal.lacks:
            return _CheckCandidate(proposal)
        progress(f"trying `{proposal.command}`")
        (tried,) = sandbox.run([proposal.command])
        progress(f"`{proposal.command}`: {tried.standing.replace('-', ' ')} ({tried.result.seconds:.1f} s)")
        return _CheckCandidate(proposal, tried)

    return [candidate for proposal in proposals for candidate in _best_of(proposal, attempt)]


def _best_of(proposal: Proposal, attempt: Callable[[Proposal], _CheckCandidate]) -> list[_CheckCandidate]:
    """The proposal if it works, or else those that can take its place, if they do better."""
    first = attempt(proposal)
    if first.works or (first.tried and first.tried.result.timed_out):
        return [first]
    others = [each for other in proposal.otherwise for each in _best_of(other, attempt)]
    if any(each.works for each in others):
        is_respelled = any(each.proposal.tool == proposal.tool for each in others)
        checks_something_else = first.tried and first.tried.standing == "passes" and not is_respelled
        return [first, *others] if checks_something_else else others
    return others if first.left_out and not all(each.left_out for each in others) else [first]


def _warnings(project: Project, root: Path | None, candidates: list[_CheckCandidate]) -> Iterator[str]:
    for each in candidates:
        if each.left_out:
            yield f"`{each.proposal.command}` is left out: {each.left_out}, then add it to review.checks"
    tried = [each.tried for each in candidates if each.tried and not each.left_out]
    if root and tried:
        found = diagnose.conclude_trial(project, root, tried)
    else:
        found = diagnose.about_the_checks(project, root)
    yield from (f"{each.detail}: {each.fix}" for each in found if each.status != "ok")


def _create(path: Path, site: Site, home: Path, checks: list[_CheckCandidate], *, judge: bool) -> str:
    red = [each for each in checks if each.tried and each.tried.standing == "red"]
    values = {
        "checks": _yaml_list([each.proposal.command for each in checks]),
        "no_worse": _yaml_list([each.proposal.command for each in red]),
        "judge": AUTO_JUDGE if judge else NO_JUDGE,
        "scope": _scope_section(site, home),
    }
    write_own(path, read_input.fill_template(read_input.load_template("config.yaml"), "config.yaml", values).encode())
    return "created"


def _complete(path: Path, site: Site, home: Path) -> str:
    """Turns delegation on in a file that exists, and gives it a scope if it has none."""
    status = "unchanged"
    if not site.project.config.external_executors.enabled:
        write_own(path, _enabled(path))
        status = "enabled"
    if extended := _with_scope(path, site, home):
        write_own(path, extended)
        status = "enabled" if status == "enabled" else "extended"
    return status


def _files(site: Site, home: Path) -> list[str]:
    if site.git:
        return site.files_under(home)
    found = []
    for folder, inner, names in os.walk(home):
        inner[:] = [name for name in inner if not name.startswith(".") and not may_be_generated(name)]
        found += [os.path.relpath(Path(folder, name), home) for name in names]
    return found


def _scope_section(site: Site, home: Path) -> str:
    files = _files(site, home)
    commits = site.git.porcelain.latest_changes(site.from_root(home), _COMMITS_TO_LEARN_FROM) if site.git else []
    default = _yaml_list(propose_scope.default_scope(files, commits))
    always = _yaml_list(propose_scope.companions(files))
    return (
        "scope:\n"
        "  # What a task may change if it names no allowed path. --plan-scope narrows it.\n"
        "  # CI, hooks, linters' and test runners' settings and agents' instructions stay out, unless named here.\n"
        f"  default:{default}\n"
        "  # Allowed beside any scope.\n"
        f"  always:{always}\n"
    )


def _yaml_list(entries: Sequence[str]) -> str:
    return "".join(f"\n    - {json.dumps(entry)}" for entry in entries) or " []"


def _with_scope(path: Path, site: Site, home: Path) -> bytes | None:
    """None if the file has a scope, or if its layout takes no further section."""
    if "scope" in (load_yaml(read_text(path), str(path)) or {}):
        return None
    data = read_bytes(path)
    newline = "\r\n" if b"\r\n" in data else "\n"
    extended = data + f"\n{_scope_section(site, home)}".replace("\n", newline).encode()
    try:
        load_yaml(extended.decode("utf-8-sig"), str(path))
    except InputError:
        return None
    return extended


def _enabled(path: Path) -> bytes:
    data = read_bytes(path)
    newline = b"\r\n" if b"\r\n" in data else b"\n"
    edits = (
        re.sub(rb"(?m)^([^#\n]*\benabled:[ \t]*)\w+", rb"\1true", data, count=1),
        re.sub(
            rb"(external_executors:[^\n]*\n)((?:\s*#.*\n)*([ \t]*))",
            rb"\1\3enabled: true" + newline + rb"\2",
            data,
            count=1,
        ),
        data + newline + b"external_executors:" + newline + b"  enabled: true" + newline,
    )
    before = load_yaml(read_text(path), str(path)) or {}
    wanted = before | {"external_executors": (before.get("external_executors") or {}) | {"enabled": True}}
    for edited in edits:
        try:
            if load_yaml(edited.decode("utf-8-sig"), str(path)) == wanted:
                return edited
        except InputError:
            continue
    raise InputError(
        f"cannot turn delegation on in {path} without rewriting it", "set external_executors.enabled: true there"
    )
