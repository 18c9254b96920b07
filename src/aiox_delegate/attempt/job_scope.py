"""From the paths that a task names to the scope that its review enforces."""

import os
import posixpath
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.attempt.work_site import Site
from aiox_delegate.model import scope, typed_paths
from aiox_delegate.model.errors import some
from aiox_delegate.model.scope import Scope
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import shorten
from aiox_delegate.model.untracked import may_be_generated
from aiox_delegate.tasks.markdown.path_lists import mentioned_in
from aiox_delegate.tasks.markdown.prohibitions import forbidden_by

_MOST_WARNINGS = 3


def as_meant(entries: Iterable[str], site: Site) -> list[str]:
    """Allowed paths without the quotes, the `@` or the repository's own path with which they were typed."""
    meant = []
    for entry in entries:
        path = _from_workdir(typed_paths.unquoted(entry), site)
        is_real_name = path.startswith("@") and _exists(site, path.partition("/")[0]) and not path.startswith("@/")
        meant.append(path if is_real_name else typed_paths.without_mention(path))
    return meant


def every_reading(forbidden: Iterable[str], site: Site) -> list[str]:
    readings = [_from_workdir(path, site) for path in typed_paths.every_reading(forbidden)]
    return [path for path in readings if path]


def _from_workdir(path: str, site: Site) -> str:
    return os.path.relpath(path, site.workdir) if path.startswith(f"{site.root}/") else path


def configured(patterns: Iterable[str], site: Site) -> tuple[str, ...]:
    """Patterns of the configuration, which start from the project's folder, as seen from the working directory.

    Work in one package of many gets only the patterns that reach into that package.
    """
    here = os.path.relpath(site.workdir, site.project.folder)
    if here == ".":
        return tuple(patterns)
    found = []
    for pattern in patterns:
        if pattern.startswith(f"{here}/"):
            found.append(pattern.removeprefix(f"{here}/"))
        elif scope.matcher(scope.anchor([pattern]))(f"{here}/any/file"):
            found.append("**")
    return tuple(dict.fromkeys(found))


def with_orders(task: Task, site: Site) -> Task:
    """An order such as "Do not modify `src/a.py`" forbids its paths.

    It also stays a line of prose, for the reviewer to confirm, unless those paths exist just as it names them.
    An order against what the task expressly allows is only prose.
    """
    forbidden, prose = list(task.forbidden), []
    for line in task.forbidden_prose:
        paths = every_reading(forbidden_by(line), site)
        if scope.unwritable(task.allowed, paths):
            paths = []
        forbidden += paths
        if not paths or not all(_exists(site, _named_part(path)) for path in paths):
            prose.append(line)
    return replace(task, forbidden=tuple(dict.fromkeys(forbidden)), forbidden_prose=tuple(prose))


def scope_of(task: Task, site: Site, guarded: Sequence[str], by_default: Sequence[str]) -> Scope:
    project = site.project
    base, home = site.from_root(site.workdir), site.from_root(project.folder)
    forbidden = list(scope.anchor(task.forbidden, base, forbidding=True))
    for folder in dict.fromkeys((".", base, home)):
        forbidden += scope.anchor(scope.STANDING, folder)
    enforced = Scope(
        allowed=scope.anchor(task.allowed, base),
        companions=scope.anchor(project.config.scope.always, home),
        forbidden=(*forbidden, *map(scope.literal, guarded)),
        framework=project.framework,
        framework_exceptions=project.framework_exceptions,
        instructions=_instructions(site),
    )
    own = scope.anchor((entry for entry in task.allowed if entry not in by_default), base)
    named = [
        pattern
        for pattern in (*scope.anchor(by_default, base), *enforced.companions)
        if scope.is_covered(pattern, lambda path: enforced.steering_kind(path) is not None)
    ]
    return replace(enforced, explicit=(*own, *named))


def _instructions(site: Site) -> tuple[str, ...]:
    """A link such as `AGENTS.md` counts by the file that it leads to."""
    project = site.project
    stories = [] if project.folder.is_relative_to(project.story_folder) else [project.story_folder]
    located = [site.locate(path) for path in (*stories, *project.rules, *project.agent_rules)]
    return tuple(scope.literal(path) for path in located if path)


def scope_warnings(task: Task, site: Site, enforced: Scope, *, is_default: bool) -> list[str]:
    unwritable = scope.unwritable(task.allowed, task.forbidden)
    warnings = [f"Forbidden covers all of {entry}, so nothing there may change" for entry in unwritable]
    if not is_default:
        return warnings + _missing_folders(task, site)[:_MOST_WARNINGS]
    named = mentioned_in(step.text for step in task.steps)
    outside = [path for path in named if _is_only_unlisted(enforced, site.from_root(site.workdir / path))]
    if outside:
        warnings.append(f"the task's steps name paths outside scope.default: {shorten(some(outside), 300)}")
    return warnings


def _is_only_unlisted(enforced: Scope, path: str) -> bool:
    return not enforced.forbids(path) and enforced.objection(path) is not None


def _missing_folders(task: Task, site: Site) -> list[str]:
    """A task may well create the folder that it names. It seldom creates the folder around that one."""
    missing: dict[str, str] = {}
    for entry in task.allowed:
        named = _named_part(entry)
        is_folder = "/" in entry.lstrip("./")
        folder = posixpath.dirname(named) or (named if is_folder else "")
        if folder and not _exists(site, folder):
            missing.setdefault(folder, entry)
    warnings = []
    for folder, entry in list(missing.items())[:_MOST_WARNINGS]:
        elsewhere = _parent_that_has(site.workdir, folder)
        advice = f"; {elsewhere}/{folder}/ does, so pass -d {elsewhere} if that is meant" if elsewhere else ""
        warnings.append(f"the allowed path {entry} lies under {folder}/, which does not exist{advice}")
    return warnings


@lru_cache(maxsize=256)
def _parent_that_has(workdir: Path, folder: str) -> str | None:
    """This only words a warning, and the tasks of a batch ask about the same few folders."""
    for pattern in ("[!.]*/", "[!.]*/[!.]*/"):
        for parent in sorted(workdir.glob(pattern)):
            if not any(map(may_be_generated, parent.relative_to(workdir).parts)) and os.path.isdir(parent / folder):
                return os.path.relpath(parent, workdir)
    return None


def _named_part(pattern: str) -> str:
    """The file or folder that a pattern names before its first wildcard."""
    parts = []
    for part in pattern.replace("\\", "/").strip("/").split("/"):
        if set(part) & set("*?{"):
            break
        parts.append(part)
    return "/".join(parts)


def _exists(site: Site, path: str) -> bool:
    return os.path.lexists(site.workdir / path)
