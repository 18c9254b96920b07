"""`init`: turning delegation on in a project, and teaching an agent to use it."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from aiox_delegate.attempt import work_site
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.git import history
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.untracked import may_be_generated
from aiox_delegate.project import load_config, propose_checks, propose_scope
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.text import templates
from aiox_delegate.text.read_input import load_yaml, read_bytes, read_text

SKILL_FOLDERS = {"claude": ".claude/skills", "codex": ".agents/skills", "gemini": ".gemini/skills"}
_COMMITS_TO_LEARN_FROM = 500


class Initialised(Struct, frozen=True):
    status: str
    config: Path
    checks: tuple[str, ...]
    scope: tuple[str, ...]
    skills: list[Path]
    warnings: tuple[str, ...] = ()


def init(folder: Path | None = None, agents: Sequence[str] = ()) -> Initialised:
    """Without `folder`, the project is the one that the current folder is in. Nothing of the user's is overwritten."""
    site = work_site.find_site(folder, git_required=False)
    home = site.workdir if folder else site.project.folder
    path = home / load_config.OWN_FILE
    warnings: list[str] = []
    if path.exists():
        status = _complete(path, site, home)
    else:
        found = [each for first in propose_checks.propose_checks(home) for each in propose_checks.installed(first)]
        status = _create(path, site, home, [each.command for each in found if not each.lacks])
        for each in found:
            if each.lacks:
                warnings.append(f"`{each.command}` is left out: install {each.lacks}, then add it to review.checks")
    skills = [home / SKILL_FOLDERS[agent] / "aiox-delegate/SKILL.md" for agent in agents]
    for skill in skills:
        if not skill.exists():
            write_own(skill, templates.load("skill.md", home).encode())
    config = load_config.load(home, site.root if site.git else None).config
    if not (config.review.checks or site.project.aidf_checks):
        problem = "no check was found, so reviews can run only the checks that a task names"
        warnings.append(f"{problem}: list yours under review.checks in {path}")
    return Initialised(status, path, config.review.checks, config.scope.default, skills, tuple(warnings))


def _create(path: Path, site: Site, home: Path, proposed: list[str]) -> str:
    known = {command for command, _ in site.project.aidf_checks}
    checks = [command for command in proposed if command not in known]
    values = {"checks": _yaml_list(checks), "scope": _scope_section(site, home)}
    write_own(path, templates.fill(templates.load("config.yaml"), "config.yaml", values).encode())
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
    commits = history.latest_changes(site.git, site.from_root(home), _COMMITS_TO_LEARN_FROM) if site.git else []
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
