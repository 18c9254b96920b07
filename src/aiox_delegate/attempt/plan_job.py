"""From a caller's options to a frozen job. Planning writes nothing, so a dry run is free."""

import os
import re
import shlex
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import tasks
from aiox_delegate.git.runner import Git
from aiox_delegate.model import caps, scope
from aiox_delegate.model.config import ChecklistEntry, seconds
from aiox_delegate.model.errors import InputError, PolicyError, RepositoryError, some
from aiox_delegate.model.job import Check, Job, Options, Requirement
from aiox_delegate.model.requirements import requirement
from aiox_delegate.model.review import STANDARD_ITEMS
from aiox_delegate.model.task import Criterion, Retry, Task
from aiox_delegate.model.text import slug_of
from aiox_delegate.project import load_config
from aiox_delegate.project.load_config import Project
from aiox_delegate.reports import prompts
from aiox_delegate.stories import find_story
from aiox_delegate.text.read_input import read_text


class Site(Struct, frozen=True):
    """Where work would happen."""

    workdir: Path
    git: Git | None
    project: Project

    @property
    def root(self) -> Path:
        return self.git.root if self.git else self.workdir

    def from_root(self, path: Path) -> str:
        return os.path.relpath(path, self.root)


class Plan(Struct, frozen=True, kw_only=True):
    site: Site
    job: Job
    provider: str
    slug: str
    story: Path | None


def find_site(workdir: Path | None, *, git_required: bool) -> Site:
    folder = (workdir or Path.cwd()).resolve()
    if not folder.is_dir():
        raise InputError(f"the working directory {folder} does not exist", "check -d")
    try:
        git = Git.discover(folder)
    except RepositoryError:
        if git_required:
            raise
        git = None
    return Site(folder, git, load_config.load(folder, git.root if git else None))


def plan(options: Options, site: Site) -> Plan:
    if options.prompt is not None and options.prompt_file:
        raise InputError("-f and -p exclude each other", "give the prompt in one of them")
    if not (options.prompt or options.prompt_file or options.story or options.story_id):
        raise InputError("nothing to delegate", "give a story with -s FILE, or a prompt with -f FILE or -p TEXT")
    story = options.story or (find_story.locate(options.story_id, site.project) if options.story_id else None)
    written = find_story.pick(story, options.story_id) if story else Task(format="prompt")
    text = read_text(options.prompt_file) if options.prompt_file else options.prompt or ""
    return plan_task(options, task_site(site, written), story.resolve() if story else None, written, text)


def task_site(site: Site, task: Task) -> Site:
    """Foundry names a task's folder from its `sandbox/`, which a project of one repository does not have."""
    name = task.working_directory or task.project_id
    if not name:
        return site
    for folder in ((site.workdir / "sandbox" / name).resolve(), (site.workdir / name).resolve()):
        if folder.is_dir() and folder.is_relative_to(site.root):
            return site if folder == site.workdir else find_site(folder, git_required=site.git is not None)
    must_exist = task.working_directory or (site.workdir / "sandbox").is_dir()
    if must_exist and name.strip("/") != site.workdir.name:
        hint = f"create it, or correct {'working_directory' if task.working_directory else 'project_id'}"
        raise InputError(f"task {task.id}: no folder {name} in {site.workdir} or its sandbox/", hint)
    return site


def plan_task(options: Options, site: Site, story: Path | None, written: Task, text: str = "") -> Plan:
    settings, project = site.project.config, site.project
    slug = slug_of(options.slug if options.slug is not None else _default_slug(options, story, written))
    if not slug:
        raise InputError("the run has no usable slug", "pass -t SLUG, with letters, digits, '.', '_' or '-'")
    task = _merged(options, site, story, written, text)
    task = replace(task, title=task.title or slug)
    base = site.from_root(site.workdir)
    own_files = [path.resolve() for path in (story, options.prompt_file, project.folder / load_config.OWN_FILE) if path]
    guarded = tuple(site.from_root(path) for path in own_files if path.is_relative_to(site.root))
    homes = dict.fromkeys((".", base, site.from_root(project.folder)))
    standing = [pattern for home in homes for pattern in scope.anchor(scope.STANDING, home)]
    checks, criteria, extra_items = _requirements(task, site)
    checks = tuple(check for check in checks if check.command not in options.dropped_checks)
    own_templates = prompts.overrides(project.folder)
    job = Job(
        options=replace(options, prompt=None),
        config=settings,
        task=task,
        prompt=text,
        story_path=site.from_root(story) if story else None,
        story_criteria=written.criteria,
        guarded_files=guarded,
        scope=scope.Scope(
            allowed=scope.anchor(task.allowed, base),
            forbidden=(*scope.anchor(task.forbidden, base, forbidding=True), *standing, *map(scope.literal, guarded)),
            framework=project.framework,
            framework_exceptions=project.framework_exceptions,
        ),
        criteria=criteria,
        extra_items=extra_items,
        checks=checks,
        project=site.from_root(project.folder),
        model=options.model or (task.model if options.provider in (None, task.provider) or not task.provider else None),
        sandbox=options.sandbox or settings.external_executors.default_sandbox,
        mode=options.mode or task.mode or "yolo",
        timeout=_duration(options.timeout, settings.external_executors.timeout, "--timeout"),
        idle_timeout=_duration(options.idle_timeout, settings.external_executors.idle_timeout, "--idle-timeout"),
        retry=replace(task.retry or Retry(1), attempts=options.attempts) if options.attempts else task.retry,
        brief=prompts.brief(
            task,
            own_templates,
            story_path=os.path.relpath(story, site.workdir) if story else None,
            requirements=(*criteria, *extra_items),
            also_forbidden=[
                *(os.path.relpath(site.root / path, site.workdir) for path in (*guarded, *project.framework)),
                *scope.STANDING,
            ],
            checks=checks,
            rules={os.path.relpath(path, site.workdir): path for path in project.rules},
            cited_rules=[os.path.relpath(path, site.workdir) for path in project.agent_rules],
        ),
        templates=own_templates,
        caps=caps.at_launch(settings.external_executors, options, time.time()),
        warnings=(
            *task.warnings,
            *(f"Forbidden covers all of {entry}" for entry in scope.unwritable(task.allowed, task.forbidden)),
        ),
    )
    provider = options.provider or task.provider or settings.dev.delegate_to
    return Plan(site=site, job=job, provider=provider, slug=slug, story=story)


def _default_slug(options: Options, story: Path | None, task: Task) -> str:
    file = story or options.prompt_file
    return slug_of(task.id or "") or (file.stem.removesuffix(".story") if file else "")


def _duration(given: float | str | None, configured: float | str, name: str) -> float:
    return seconds(configured if given is None else given, name)


def _merged(options: Options, site: Site, story: Path | None, task: Task, text: str) -> Task:
    """The story, then the prompt, then the options."""
    said = tasks.read_prompt(text, str(options.prompt_file or "the prompt")) if text else Task(format="prompt")
    planned: Sequence[tuple[str, ...]] = ((), (), ())
    if story and task.format == "pipeline-task":
        from aiox_delegate.stories.staged import pipeline

        planned = pipeline.planned_scope(story)
    if malformed := [entry for entry in options.inputs if "=" not in entry]:
        raise InputError(f"--input {malformed[0]} has no value", "write it as name=value")
    inputs = tasks.bind_inputs(task, dict(entry.split("=", 1) for entry in options.inputs))
    given = "Inputs:\n" + prompts.bullets(f"{name}: {value}" for name, value in inputs.items()) if inputs else ""

    def paths(entries: Iterable[str]) -> tuple[str, ...]:
        inside = f"{site.root}/"
        return _once(os.path.relpath(entry, site.workdir) if entry.startswith(inside) else entry for entry in entries)

    return replace(
        task,
        title=task.title or said.title,
        body="\n\n".join(filter(None, (task.body, given, text))),
        criteria=_with_criteria(task.criteria, [*said.criteria, *(Criterion("", text) for text in options.criteria)]),
        definition_of_done=_once(task.definition_of_done, said.definition_of_done),
        allowed=paths((*task.allowed, *planned[0], *said.allowed, *options.allow)),
        forbidden=paths((*task.forbidden, *planned[1], *said.forbidden, *options.forbid)),
        allowed_prose=_once(task.allowed_prose, said.allowed_prose),
        forbidden_prose=_once(task.forbidden_prose, said.forbidden_prose),
        mentioned=_once(task.mentioned, said.mentioned),
        non_goals=_once(task.non_goals, said.non_goals, options.non_goals),
        checks=_once(task.checks, planned[2], said.checks, options.checks),
        warnings=_once(task.warnings, said.warnings),
    )


def _once(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(entry for group in groups for entry in group if entry.strip()))


def _with_criteria(first: tuple[Criterion, ...], further: list[Criterion]) -> tuple[Criterion, ...]:
    by_id, texts = {criterion.id: criterion for criterion in first}, {"", *(criterion.text for criterion in first)}
    for criterion in further:
        if criterion.text.strip() not in texts:
            name, number = criterion.id, len(by_id)
            while not name or name in by_id:
                name = f"AC{(number := number + 1)}"
            by_id[name] = Criterion(name, criterion.text)
            texts.add(criterion.text)
    return tuple(by_id.values())


def _requirements(task: Task, site: Site) -> tuple[tuple[Check, ...], tuple[Requirement, ...], tuple[Requirement, ...]]:
    project, here = site.project, site.from_root(site.workdir)
    home = site.from_root(project.folder)
    checks = [Check(command, home) for command in _once(project.config.review.checks)]
    checks += [Check(command, site.from_root(folder)) for command, folder in project.aidf_checks]
    optional = task.checks[:1] if task.tests_required is False else ()  # The first is the task's own test command.
    checks += [Check(command, here, required=command not in optional) for command in task.checks]
    declared = {check.command for check in checks}
    criteria = tuple(requirement(criterion.id, criterion.text, declared) for criterion in task.criteria)
    checks += [Check(command, here) for each in criteria for command in each.commands if command not in declared]
    extra = list(_project_items(project, declared))
    checks += [Check(command, home, each.id) for each in extra for command in each.commands]
    if task.definition_of_done:
        parts = [requirement("", line, declared) for line in task.definition_of_done]
        commands, suffice = _once(*(part.commands for part in parts)), all(part.commands_suffice for part in parts)
        extra.append(Requirement("definition-of-done", "; ".join(task.definition_of_done), commands, suffice))
        checks += [Check(command, here, "definition-of-done") for command in commands]
    taken = [*STANDARD_ITEMS, *(each.id.casefold() for each in (*criteria, *extra))]
    if len(set(taken)) < len(taken):
        twice = next(name for name in taken if taken.count(name) > 1)
        raise InputError(f"two checklist items have the id {twice}", "rename the one in review.checklist")
    return tuple(dict.fromkeys(checks)), criteria, tuple(extra)


def _project_items(project: Project, declared: set[str]) -> Iterable[Requirement]:
    entries: list[ChecklistEntry] = []
    for entry in project.config.review.checklist:
        if isinstance(entry, ChecklistEntry):
            entries.append(entry)
        elif entry.lower().endswith(".md") and ((project.folder / entry).exists() or " " not in entry):
            entries += [ChecklistEntry(text=text) for text in _checklist_lines(project.folder / entry)]
        else:
            entries.append(ChecklistEntry(text=entry))
    for number, entry in enumerate(entries, 1):
        name = slug_of(entry.id or "") or f"project-{number}"
        if not (entry.command or entry.text):
            raise InputError(f"review.checklist: item {name} is empty", "give it a `text` or a `command`")
        if entry.command:
            yield Requirement(name, entry.text or entry.command, (entry.command,), commands_suffice=True)
        else:
            yield requirement(name, entry.text or "", declared)


def _checklist_lines(path: Path) -> list[str]:
    from aiox_delegate.project.checklist_file import items

    found = items(read_text(path))
    if not found:
        raise InputError(f"{path} lists no checklist item", "write each as `- [ ] text`")
    return found


def require_delegable(planned: Plan) -> None:
    """The spec's pre-conditions on the work itself."""
    task, options = planned.job.task, planned.job.options
    name = planned.story or "the prompt"
    if not options.force:
        if task.state in ("draft", "finished"):
            raise PolicyError(f"{name} is {task.state} (status: {task.status})", "make it ready, or pass --force")
        if task.other_role:
            problem = f"{name} is work for {task.other_role}, not for a developer"
            raise PolicyError(problem, "keep it with that role, or pass --force")
    if not task.criteria:
        also = "" if task.allowed else ", and the scope with --allow PATH"
        hint = f"add an Acceptance Criteria section, or pass --criterion TEXT{also}"
        raise PolicyError(f"{name} has no acceptance criteria", hint)
    if not task.allowed:
        raise PolicyError(f"{name} allows no path: pass --allow, or add an Allowed section", _ready_command(planned))
    if len(closed := scope.unwritable(task.allowed, task.forbidden)) == len(task.allowed):
        problem = f"Forbidden covers all that is allowed ({some(closed)}), and forbidden wins"
        raise PolicyError(problem, "narrow the Forbidden entry, or allow another path with --allow")
    if task.tests_required and not planned.job.checks:
        raise PolicyError(f"task {task.id} requires tests but has no check", "give it a test_command, or pass --check")


def _ready_command(planned: Plan) -> str:
    options, mentioned = planned.job.options, planned.job.task.mentioned
    given = {"-s": planned.story and os.path.relpath(planned.story), "--story-id": options.story_id}
    given |= {"-f": options.prompt_file and str(options.prompt_file), "-t": options.slug}
    given |= {"-d": options.workdir and str(options.workdir)}
    words = [word for flag, value in given.items() if value for word in (flag, value)]
    offered = [path for path in mentioned if not planned.job.scope.forbids(re.sub(r"^\./", "", path))][:40]
    allows = [word for path in offered or ["PATH"] for word in ("--allow", path)]
    lead = "if the paths that it mentions are the scope" if offered else "name the scope"
    if not (planned.story or options.prompt_file):
        return f"{lead}, add: {shlex.join(allows)}"
    return f"{lead}, run: {shlex.join(['aiox-delegate', planned.provider, *words, *allows])}"
