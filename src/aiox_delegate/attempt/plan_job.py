"""From a caller's options to a frozen job. Planning writes nothing, so a dry run is free."""

import os
import time
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.attempt.list_requirements import requirements_of
from aiox_delegate.attempt.merge_contract import merged_task
from aiox_delegate.attempt.work_site import Site, task_site
from aiox_delegate.model import caps, scope
from aiox_delegate.model.config import seconds
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Job, Options
from aiox_delegate.model.task import Retry, Task
from aiox_delegate.model.text import slug_of
from aiox_delegate.project import load_config, missing_programs
from aiox_delegate.reports import prompts
from aiox_delegate.stories import find_story
from aiox_delegate.text.read_input import read_text


class Plan(Struct, frozen=True, kw_only=True):
    site: Site
    job: Job
    provider: str
    slug: str
    story: Path | None


def plan(options: Options, site: Site) -> Plan:
    if options.prompt is not None and options.prompt_file:
        raise InputError("-f and -p exclude each other", "give the prompt in one of them")
    if not (options.prompt or options.prompt_file or options.story or options.story_id):
        raise InputError("nothing to delegate", "give a story with -s FILE, or a prompt with -f FILE or -p TEXT")
    story = options.story or (find_story.locate(options.story_id, site.project) if options.story_id else None)
    written = find_story.pick(story, options.story_id) if story else Task(format="prompt")
    text = read_text(options.prompt_file) if options.prompt_file else options.prompt or ""
    return plan_task(options, task_site(site, written), story.resolve() if story else None, written, text)


def plan_task(options: Options, site: Site, story: Path | None, written: Task, text: str = "") -> Plan:
    settings, project = site.project.config, site.project
    slug = slug_of(options.slug if options.slug is not None else _default_slug(options, story, written))
    if not slug:
        raise InputError("the run has no usable slug", "pass -t SLUG, with letters, digits, '.', '_' or '-'")
    task = merged_task(options, site, story, written, text)
    task = replace(task, title=task.title or slug)
    base = site.from_root(site.workdir)
    own_files = [path.resolve() for path in (story, options.prompt_file, project.folder / load_config.OWN_FILE) if path]
    guarded = tuple(site.from_root(path) for path in own_files if path.is_relative_to(site.root))
    homes = dict.fromkeys((".", base, site.from_root(project.folder)))
    standing = [pattern for home in homes for pattern in scope.anchor(scope.STANDING, home)]
    checks, criteria, extra_items = requirements_of(task, site)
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
            *([] if settings.worktree.setup else missing_programs.warnings(checks, site.root)),
        ),
    )
    provider = options.provider or task.provider or settings.dev.delegate_to
    return Plan(site=site, job=job, provider=provider, slug=slug, story=story)


def _default_slug(options: Options, story: Path | None, task: Task) -> str:
    file = story or options.prompt_file
    return slug_of(task.id or "") or (file.stem.removesuffix(".story") if file else "")


def _duration(given: float | str | None, configured: float | str, name: str) -> float:
    return seconds(configured if given is None else given, name)
