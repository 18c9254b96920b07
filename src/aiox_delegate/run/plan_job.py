"""From a caller's options to a frozen job. Planning writes nothing, so a dry run is free."""

import os
import time
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model import caps, scope
from aiox_delegate.model.config import seconds
from aiox_delegate.model.errors import InputError, RepositoryError, some
from aiox_delegate.model.job import Job, Options, with_no_worse
from aiox_delegate.model.task import Retry, Task
from aiox_delegate.model.text import slug_of
from aiox_delegate.project import commands, load_config
from aiox_delegate.providers import prompts
from aiox_delegate.run import contract
from aiox_delegate.run.contract import merged_task, requirements_of
from aiox_delegate.run.work_site import Site, task_site
from aiox_delegate.system.read_input import read_text
from aiox_delegate.tasks import find_story, formats, update_story, work_kind
from aiox_delegate.tasks.formats.prompt import cited_story
from aiox_delegate.tasks.markdown.criteria import numbered_texts
from aiox_delegate.tasks.work_kind import Work

DEFAULT_SCOPE = "scope.default (`aiox-delegate init` proposes one)"


class Plan(Struct, frozen=True, kw_only=True):
    site: Site
    job: Job
    provider: str
    slug: str
    story: Path | None

    def warned(self, warnings: list[str]) -> "Plan":
        return replace(self, job=replace(self.job, warnings=(*self.job.warnings, *warnings)))


def plan_launch(options: Options, site: Site) -> Plan:
    return plan(absolute(options, site), site)


def absolute(options: Options, site: Site) -> Options:
    images = tuple(site.workdir / image for image in options.images)
    missing = [str(image) for image in images if not image.is_file()]
    if missing:
        raise InputError(f"no such image: {some(missing)}", "an --image path starts from the working directory")
    if options.worktree and site.git is None and options.skip_git_check:
        raise RepositoryError("a worktree needs a git repository", "leave --worktree out")
    prompt_file = options.prompt_file and Path(os.path.abspath(options.prompt_file))
    return replace(options, images=images, prompt_file=prompt_file)


def plan(options: Options, site: Site) -> Plan:
    if options.prompt is not None and options.prompt_file:
        raise InputError("-f and -p exclude each other", "give the prompt in one of them")
    if not (options.prompt or options.prompt_file or options.story or options.story_id):
        raise InputError("nothing to delegate", "give a story with -s FILE, or a prompt with -f FILE or -p TEXT")
    text = read_text(options.prompt_file) if options.prompt_file else options.prompt or ""
    story = _story_file(options, site, text)
    written = Task(format="prompt")
    if story:
        written = find_story.pick(story, options.story_id, any_text=options.plan_criteria)
    return plan_task(options, task_site(site, written), story.resolve() if story else None, written, text)


def _story_file(options: Options, site: Site, prompt: str) -> Path | None:
    """The file given with -s, else the one that the prompt cites, else the one that has the given id."""
    if options.story:
        return find_story.file_of(options.story, options.story_id)
    cited = cited_story(prompt) if prompt else None
    if cited:
        folders = [site.workdir, site.project.folder, site.root, Path.cwd()]
        if options.prompt_file:
            folders.append(options.prompt_file.parent)
        for folder in folders:
            if os.path.isfile(folder / cited):
                return folder / cited
        raise InputError(f"the prompt cites the story {cited}, which does not exist", "correct or remove that line")
    return find_story.locate(options.story_id, site.project) if options.story_id else None


def plan_task(options: Options, site: Site, story: Path | None, written: Task, text: str = "") -> Plan:
    settings, project = site.project.config, site.project
    if options.judge:
        settings = replace(settings, review=replace(settings.review, judge=options.judge))
    slug = slug_of(options.slug if options.slug is not None else _default_slug(options, story, written))
    if not slug:
        problem = "the run needs a short name, its slug, and has no usable one"
        raise InputError(problem, "pass -t SLUG, with letters, digits, '.', '_' or '-'")
    task = merged_task(options, site, story, written, text)
    if options.workdir is None:
        contract.require_the_right_folder(task, site)
    default_scope = () if task.allowed else contract.configured_scope(settings.scope.default, site)
    if default_scope:
        # A later `iterate --allow` then adds to it.
        options = replace(options, allow=default_scope, allowed_by_default=default_scope)
    task = replace(task, title=task.title or slug, allowed=task.allowed or default_scope)
    documents = _documents(story, task)
    state_file = update_story.state_file(story, task) if story else None
    own_config = project.folder / load_config.OWN_FILE
    guarded = _guarded(site, [story, options.prompt_file, own_config, state_file, *documents])
    enforced = contract.scope_of(task, site, guarded, options.allowed_by_default)
    demands = requirements_of(task, site, story)
    checks = tuple(check for check in demands.checks if check.command not in options.dropped_checks)
    contract.require_whole_commands(options.no_worse, demands.checks)
    checks = with_no_worse(checks, options, site.project.config, site.from_root(site.project.folder))
    warnings = [*task.warnings, *contract.scope_warnings(task, site, enforced, is_default=bool(default_scope))]
    if not settings.worktree.setup:
        warnings += commands.missing_program_warnings(checks, site.root)
    job = Job(
        options=replace(options, prompt=None, plan_criteria=options.plan_criteria and not task.criteria),
        config=settings,
        task=task,
        prompt=text,
        story_path=site.from_root(story) if story else None,
        story_criteria=written.criteria,
        guarded_files=guarded,
        scope=enforced,
        criteria=demands.criteria,
        extra_items=demands.extra_items,
        checks=checks,
        project=site.from_root(project.folder),
        model=_model(options, task),
        sandbox=options.sandbox or settings.external_executors.default_sandbox,
        mode=options.mode or task.mode or "yolo",
        timeout=_duration(options.timeout, settings.external_executors.timeout, "--timeout"),
        idle_timeout=_duration(options.idle_timeout, settings.external_executors.idle_timeout, "--idle-timeout"),
        retry=replace(task.retry or Retry(1), attempts=options.attempts) if options.attempts else task.retry,
        brief="",
        templates=prompts.overrides(project.folder),
        caps=caps.at_launch(settings.external_executors, options, time.time()),
        warnings=tuple(warnings),
    )
    job = replace(job, brief=_brief(job, site, story, documents))
    provider = options.provider or task.provider or settings.dev.delegate_to
    return Plan(site=site, job=job, provider=provider, slug=slug, story=story)


def with_criteria(job: Job, site: Site, story: Path | None, texts: list[str]) -> Job:
    """For a job that had none. The options keep them, so that they outlast a new reading of the story."""
    task = replace(job.task, criteria=numbered_texts(texts))
    demands = requirements_of(task, site, story)
    known = {check.command for check in job.checks}.union(job.options.dropped_checks)
    named = {command for criterion in demands.criteria for command in criterion.commands}
    added = [check for check in demands.checks if check.command in named - known]
    options = replace(job.options, criteria=tuple(texts))
    job = replace(job, options=options, task=task, criteria=demands.criteria, checks=(*job.checks, *added))
    return replace(job, brief=_brief(job, site, story, _documents(story, task)))


def _documents(story: Path | None, task: Task) -> list[Path]:
    return [story.parent / name for name in task.documents] if story else []


def _guarded(site: Site, files: list[Path | None]) -> tuple[str, ...]:
    """The files that state the contract. No executor may change them."""
    located = [site.locate(file) for file in files if file]
    return tuple(dict.fromkeys(path for path in located if path))


def _model(options: Options, task: Task) -> str | None:
    """The task's model belongs to the task's provider."""
    is_its_provider = not task.provider or options.provider in (None, task.provider)
    return options.model or (task.model if is_its_provider else None)


def _brief(job: Job, site: Site, story: Path | None, documents: list[Path]) -> str:
    project = site.project
    roles = [project.role_folder / f"{name}.md" for name in job.task.roles]
    rules = [*project.rules, *(role for role in roles if os.path.isfile(role))]
    protected = [site.from_workdir(site.root / path) for path in (*job.guarded_files, *project.framework)]
    if job.options.allowed_by_default:
        protected.append(f"Wherever they lie, unless named above: {', '.join(scope.STEERING)}, other stories")
    return prompts.brief(
        job.task,
        job.templates,
        story_path=site.from_workdir(story) if story else None,
        requirements=(*job.criteria, *job.extra_items),
        also_allowed=[site.from_workdir(project.folder / pattern) for pattern in job.config.scope.always],
        also_forbidden=[*protected, *scope.STANDING],
        checks=job.checks,
        documents={site.from_workdir(path): path for path in documents},
        rules={site.from_workdir(path): path for path in rules},
        cited_rules=[site.from_workdir(path) for path in (*project.agent_rules, *site.rules_for(job.scope))],
        kind=_kind(job, story),
    )


def _kind(job: Job, story: Path | None) -> str:
    work = Work(
        title=job.task.title,
        slug=slug_of(job.options.slug or ""),
        prompt=job.prompt,
        task_file=work_kind.text_of(story, job.task),
        paths=job.task.allowed,
    )
    return "test" if work_kind.only_adds_tests(work) else work_kind.kind_of(work)


def _default_slug(options: Options, story: Path | None, task: Task) -> str:
    if story and formats.of(task).named_by_folder and task.id != story.parent.name:
        return f"{story.parent.name}-{task.id}"  # Every plan has a task 1.
    file = story or options.prompt_file
    if file is None:
        return ""
    return slug_of(task.id or "") or slug_of(file.stem.removesuffix(".story")) or "task"


def _duration(given: float | str | None, configured: float | str, name: str) -> float:
    return seconds(configured if given is None else given, name)
