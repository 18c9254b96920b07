"""`init`: turning delegation on in a project, and teaching an agent to use it."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from aiox_delegate.attempt import work_site
from aiox_delegate.model.errors import InputError
from aiox_delegate.project import load_config, propose_checks
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.text import templates
from aiox_delegate.text.read_input import load_yaml, read_bytes, read_text

SKILL_FOLDERS = {"claude": ".claude/skills", "codex": ".agents/skills", "gemini": ".gemini/skills"}


class Initialised(Struct, frozen=True):
    status: str
    config: Path
    checks: tuple[str, ...]
    skills: list[Path]


def init(folder: Path | None = None, agents: Sequence[str] = ()) -> Initialised:
    """Without `folder`, the project is the one that the current folder is in. Nothing of the user's is overwritten."""
    site = work_site.find_site(folder, git_required=False)
    home = site.workdir if folder else site.project.folder
    path, status = home / load_config.OWN_FILE, "unchanged"
    if not path.exists():
        known = {command for command, _ in site.project.aidf_checks}
        listed = "".join(
            f"\n    - {json.dumps(each)}" for each in propose_checks.propose_checks(home).commands if each not in known
        )
        write_own(
            path, templates.fill(templates.load("config.yaml"), "config.yaml", {"checks": listed or " []"}).encode()
        )
        status = "created"
    elif not site.project.config.external_executors.enabled:
        write_own(path, _enabled(path))
        status = "enabled"
    skills = [home / SKILL_FOLDERS[agent] / "aiox-delegate/SKILL.md" for agent in agents]
    for skill in skills:
        if not skill.exists():
            write_own(skill, templates.load("skill.md", home).encode())
    return Initialised(
        status, path, load_config.load(home, site.root if site.git else None).config.review.checks, skills
    )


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
