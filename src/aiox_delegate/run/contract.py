"""One contract from the story, the prompt and the options.

`merged_task` joins them. From that, `requirements_of` gives the criteria, checks and checklist items that a review
holds the work to, and `scope_of` the paths that may change.
"""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from aiox_delegate.model import scope
from aiox_delegate.model.config import ChecklistEntry
from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.job import Check, Options, Requirement
from aiox_delegate.model.requirements import requirement
from aiox_delegate.model.review import STANDARD_ITEMS
from aiox_delegate.model.scope import Scope
from aiox_delegate.model.task import Criterion, Task
from aiox_delegate.model.text import every_reading, shorten, slug_of, unquoted, without_mention
from aiox_delegate.model.untracked import declares_dependencies, may_be_generated
from aiox_delegate.project.load_config import Project
from aiox_delegate.providers import prompts
from aiox_delegate.run.work_site import Site
from aiox_delegate.system.git.runner import Git, split
from aiox_delegate.system.read_input import read_text
from aiox_delegate.tasks import formats, quality
from aiox_delegate.tasks.formats.prompt import read_prompt
from aiox_delegate.tasks.gates import pipeline
from aiox_delegate.tasks.markdown.contract import forbidden_by
from aiox_delegate.tasks.markdown.path_lists import mentioned_in

_MOST_WARNINGS = 3


def merged_task(options: Options, site: Site, story: Path | None, task: Task, text: str) -> Task:
    """The story, then the prompt, then the options."""
    said = read_prompt(text) if text else Task(format="prompt")
    planned_allowed, planned_forbidden, planned_checks = _from_plan_artifact(story, task)
    inputs = _inputs(options, task)
    given = "Inputs:\n" + prompts.bullets(f"{name}: {value}" for name, value in inputs.items()) if inputs else ""
    allowed = (*task.allowed, *planned_allowed, *said.allowed, *options.allow)
    forbidden = (*task.forbidden, *planned_forbidden, *said.forbidden, *options.forbid)
    typed_criteria = [Criterion("", criterion) for criterion in options.criteria]
    merged = replace(
        task,
        title=task.title or said.title,
        body="\n\n".join(filter(None, (task.body, given, said.body if said.criteria else text))),
        criteria=_with_criteria(task.criteria, [*said.criteria, *typed_criteria]),
        definition_of_done=each_once(task.definition_of_done, said.definition_of_done),
        allowed=each_once(as_meant(allowed, site)),
        forbidden=each_once(_every_reading(forbidden, site)),
        allowed_prose=each_once(task.allowed_prose, said.allowed_prose),
        forbidden_prose=each_once(task.forbidden_prose, said.forbidden_prose),
        mentioned=each_once(task.mentioned, said.mentioned),
        non_goals=each_once(task.non_goals, said.non_goals, options.non_goals),
        checks=each_once(task.checks, planned_checks, said.checks, options.checks),
        unrun_checks=each_once(task.unrun_checks, said.unrun_checks),
        depends_on=each_once(task.depends_on, said.depends_on),
        outputs=_outputs(task, inputs),
        only_verifies=task.only_verifies and not (text or options.criteria),
        warnings=each_once(task.warnings, said.warnings),
    )
    return _with_orders(merged, site)


def _from_plan_artifact(story: Path | None, task: Task) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """A pipeline record has no scope of its own. Its plan gives the allowed paths, forbidden paths and checks."""
    if story is None or not formats.of(task).has_gates:
        return (), (), ()
    return pipeline.planned_scope(story)


def _inputs(options: Options, task: Task) -> dict[str, str]:
    given = {}
    for entry in options.inputs:
        name, equals, value = entry.partition("=")
        if not equals:
            raise InputError(f"--input {entry} has no value", "write it as name=value")
        given[name] = value
    return quality.bound_inputs(task, given)


def _outputs(task: Task, inputs: dict[str, str]) -> tuple[str, ...]:
    """A path may hold an input, as in `docs/{name}.md`. One that still has a gap or a wildcard cannot be looked for."""
    paths = []
    for path in task.outputs:
        for name, value in inputs.items():
            path = path.replace(f"{{{name}}}", value)
        if not set(path) & set("{}<>*"):
            paths.append(path)
    return each_once(paths)


def each_once(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(entry for group in groups for entry in group if entry.strip()))


def _with_criteria(first: tuple[Criterion, ...], further: list[Criterion]) -> tuple[Criterion, ...]:
    """A further criterion keeps its id if that is free, and is dropped if it repeats one."""
    by_id = {criterion.id: criterion for criterion in first}
    texts = {"", *(criterion.text for criterion in first)}
    for criterion in further:
        if criterion.text.strip() in texts:
            continue
        name, number = criterion.id, len(by_id)
        while not name or name in by_id:
            number += 1
            name = f"AC{number}"
        by_id[name] = Criterion(name, criterion.text)
        texts.add(criterion.text)
    return tuple(by_id.values())


class Demands(NamedTuple):
    checks: tuple[Check, ...]
    criteria: tuple[Requirement, ...]
    extra_items: tuple[Requirement, ...]


def requirements_of(task: Task, site: Site, story: Path | None = None) -> Demands:
    here, home = site.from_root(site.workdir), site.from_root(site.project.folder)
    checks = _declared_checks(task, site)
    declared = {check.command for check in checks}
    criteria = tuple(requirement(criterion.id, criterion.text, declared) for criterion in task.criteria)
    for criterion in criteria:
        checks += [Check(command, here) for command in criterion.commands if command not in declared]
    project_items = _project_items(site.project, declared)
    task_items = [
        *_definition_of_done(task, declared),
        *_test_cases(task),
        *_output_requirements(task),
        *_checklists(task, site.project, story),
    ]
    for items, folder in ((project_items, home), (task_items, here)):
        for item in items:
            checks += [Check(command, folder, item.id) for command in item.commands]
    _require_distinct([*criteria, *project_items, *task_items])
    return Demands(tuple(dict.fromkeys(checks)), criteria, (*project_items, *task_items))


def _declared_checks(task: Task, site: Site) -> list[Check]:
    project = site.project
    checks = [Check(command, site.from_root(project.folder)) for command in each_once(project.config.review.checks)]
    checks += [Check(command, site.from_root(folder)) for command, folder in project.aidf_checks]
    optional = task.checks[:1] if task.tests_required is False else ()  # The first is the task's own test command.
    here = site.from_root(site.workdir)
    return checks + [Check(command, here, required=command not in optional) for command in task.checks]


def _require_distinct(requirements: list[Requirement]) -> None:
    taken = set(STANDARD_ITEMS)
    for each in requirements:
        name = each.id.casefold()
        if name in taken:
            raise InputError(f"two checklist items have the id {name}", "rename the one in review.checklist")
        taken.add(name)


def _definition_of_done(task: Task, declared: set[str]) -> list[Requirement]:
    if not task.definition_of_done:
        return []
    parts = [requirement("", line, declared) for line in task.definition_of_done]
    commands = each_once(*(part.commands for part in parts))
    suffice = all(part.commands_suffice for part in parts)
    return [Requirement("definition-of-done", "; ".join(task.definition_of_done), commands, suffice)]


def _test_cases(task: Task) -> list[Requirement]:
    if not task.test_cases:
        return []
    return [Requirement("test-cases", f"A test covers each of these: {'; '.join(task.test_cases)}")]


def _output_requirements(task: Task) -> list[Requirement]:
    """A check looks for the files, so that it sees the tree that would land. No executor may write under `.aiox/`."""
    paths = [path for path in task.outputs if not path.removeprefix("./").startswith(scope.STANDING)]
    if not paths:
        return []
    command = shlex.join(["ls", "-d", "--", *paths])
    return [Requirement("outputs", f"These files exist: {', '.join(paths)}", (command,), commands_suffice=True)]


def _checklists(task: Task, project: Project, story: Path | None) -> list[Requirement]:
    """Each checklist that a task names is one item. One that cannot be found is still the reviewer's to settle."""
    beside = [story.parent.parent / "checklists", story.parent] if story else []
    items: dict[str, Requirement] = {}
    for name in task.checklists:
        file_name = f"{Path(name).name.removesuffix('.md')}.md"
        files = [folder / file_name for folder in (*beside, *project.checklist_folders)]
        found = next((file for file in files if file.is_file()), None)
        points = quality.checklist_items(read_text(found)) if found else []
        text = "\n- ".join([f"The checklist {file_name} is met", *points])
        item_id = slug_of(f"checklist-{file_name.removesuffix('.md').removesuffix('-checklist')}").lower()
        items[item_id] = Requirement(item_id, text if found else f"{text} (the file was not found)")
    return list(items.values())


def _project_items(project: Project, declared: set[str]) -> list[Requirement]:
    entries = [each for written in project.config.review.checklist for each in _checklist_entries(written, project)]
    items = []
    for number, entry in enumerate(entries, 1):
        name = slug_of(entry.id or "") or f"project-{number}"
        if entry.command:
            items.append(Requirement(name, entry.text or entry.command, (entry.command,), commands_suffice=True))
        elif entry.text:
            items.append(requirement(name, entry.text, declared))
        else:
            raise InputError(f"review.checklist: item {name} is empty", "give it a `text` or a `command`")
    return items


def _checklist_entries(written: str | ChecklistEntry, project: Project) -> list[ChecklistEntry]:
    """An entry of `review.checklist` is an item, the text of one, or a markdown file of them."""
    if isinstance(written, ChecklistEntry):
        return [written]
    path = project.folder / written
    if not (written.lower().endswith(".md") and (" " not in written or path.exists())):
        return [ChecklistEntry(text=written)]
    texts = quality.checklist_items(read_text(path))
    if not texts:
        raise InputError(f"{path} lists no checklist item", "write each as `- [ ] text`")
    return [ChecklistEntry(text=text) for text in texts]


def as_meant(entries: Iterable[str], site: Site) -> list[str]:
    """Allowed paths without the quotes, the `@` or the repository's own path with which they were typed."""
    meant = []
    for entry in entries:
        path = _from_workdir(unquoted(entry), site)
        is_real_name = path.startswith("@") and _exists(site, path.partition("/")[0]) and not path.startswith("@/")
        meant.append(path if is_real_name else without_mention(path))
    return meant


def _every_reading(forbidden: Iterable[str], site: Site) -> list[str]:
    readings = [_from_workdir(path, site) for path in every_reading(forbidden)]
    return [spelling for path in readings if path for spelling in dict.fromkeys((path, _as_on_disk(path, site)))]


def _as_on_disk(pattern: str, site: Site) -> str:
    """`Src/Core/` means `src/core/` if only that exists."""
    parts, folder = pattern.split("/"), site.workdir
    for number, part in enumerate(parts):
        if not os.path.lexists(folder / part):
            names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
            parts[number] = next((name for name in names if name.casefold() == part.casefold()), part)
        folder /= parts[number]
    return "/".join(parts)


def _from_workdir(path: str, site: Site) -> str:
    return os.path.relpath(path, site.workdir) if path.startswith(f"{site.root}/") else path


def configured_scope(patterns: Iterable[str], site: Site) -> tuple[str, ...]:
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


def _with_orders(task: Task, site: Site) -> Task:
    """An order such as "Do not modify `src/a.py`" forbids its paths.

    It also stays a line of prose, for the reviewer to confirm, unless those paths exist just as it names them.
    An order against what the task expressly allows is only prose.
    """
    forbidden, prose = list(task.forbidden), []
    for line in task.forbidden_prose:
        paths = _every_reading(forbidden_by(line), site)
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
    warnings += _beyond_the_workdir(task, site, is_default=is_default)
    if not is_default:
        return warnings + [*_missing_folders(task, site), *_misplaced_names(task, site)][:_MOST_WARNINGS]
    named = mentioned_in(step.text for step in task.steps)
    outside = [path for path in named if _is_only_unlisted(enforced, site.from_root(site.workdir / path))]
    if outside:
        warnings.append(f"the task's steps name paths outside scope.default: {shorten(some(outside), 300)}")
    return warnings


def _beyond_the_workdir(task: Task, site: Site, *, is_default: bool) -> Iterator[str]:
    """A provider's sandbox lets it write only in the folder that it starts in."""
    top = site.project.folder
    if top == site.workdir:
        return
    remedy = f"pass -d {shlex.quote(site.from_workdir(top))} for the whole project"
    if above := [entry for entry in task.allowed if posixpath.normpath(entry).split("/")[0] == ".."]:
        yield f"the executor works in {site.workdir.name}/, and may be unable to write {some(above, 3)}: {remedy}"
    elif is_default and not any(map(declares_dependencies, os.listdir(site.workdir))):
        yield f"the default scope holds only what lies in {site.workdir.name}/, the current folder: {remedy}"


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


def _misplaced_names(task: Task, site: Site) -> Iterator[str]:
    """People name a file without its folder, which allows only a new file of that name at the top."""
    for entry in task.allowed:
        is_bare_name = re.fullmatch(r"[\w-]+\.\w+", entry) and not _exists(site, entry)
        if is_bare_name and site.git and (found := _tracked_by_name(site.git).get(entry)):
            meant = site.from_workdir(site.root / found)
            yield f"the allowed path {entry} does not exist; write {meant} if that is meant"


@lru_cache(maxsize=1)
def _tracked_by_name(git: Git) -> dict[str, str]:
    return {posixpath.basename(path): path for path in split(git("ls-files", "-z"))}


def require_the_right_folder(task: Task, site: Site) -> None:
    """A launch from a subfolder, with paths that start at the project's, would pay for work that fails its scope."""
    top = site.project.folder
    named = [path for path in map(_named_part, task.allowed) if path]
    if top == site.workdir or any(_exists(site, path.partition("/")[0]) for path in named):
        return
    if meant := [path for path in named if os.path.lexists(top / path)]:
        problem = f"allowed paths start at the current folder, but {some(meant, 3)} can be found only from {top}"
        raise InputError(problem, f"pass -d {shlex.quote(site.from_workdir(top))}, or -d . to work here all the same")


def require_whole_commands(no_worse: Iterable[str], checks: Sequence[Check]) -> None:
    """A part of a check would be added as a second check, and leave the first as strict as it was."""
    commands = [check.command for check in checks]
    for part in no_worse:
        whole = next(
            (command for command in commands if re.search(rf"(?<![\w-]){re.escape(part)}(?!\S)", command)), None
        )
        if whole and part not in commands:
            hint = f"pass --no-worse {shlex.quote(whole)}, or name it with --check too if it is a further check"
            raise InputError(f"--no-worse {part} is only a part of a check", hint)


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
