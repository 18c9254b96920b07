"""The contract under which a branch is reviewed: that of its base, for the stories that it works on."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.attempt import plan_job
from aiox_delegate.attempt.merge_contract import each_once
from aiox_delegate.attempt.plan import Plan
from aiox_delegate.attempt.work_site import Site, task_site
from aiox_delegate.model import scope
from aiox_delegate.model.errors import PolicyError, some
from aiox_delegate.model.job import Check, Job, Options, Requirement
from aiox_delegate.model.review import Finding
from aiox_delegate.model.task import Task
from aiox_delegate.stories import branch_stories, find_story, house_style
from aiox_delegate.stories.branch_stories import Branch, StoryFile
from aiox_delegate.stories.staged.task_files import TaskFiles
from aiox_delegate.verdict.remarks import Remarks


class Contract(Struct, frozen=True):
    plan: Plan  # The plan's paths lead into the copy of the base.
    remarks: Remarks


def contract_of(branch: Branch, site: Site, options: Options) -> Contract:
    """`site` lies in the copy of the base, so that the branch cannot loosen its own story or settings."""
    options = replace(options, prompt_file=_on_base(branch, options.prompt_file), force=True)
    options = replace(options, sandbox="workspace-write", slug=options.slug or "review")
    if options.story or options.story_id or options.prompt or options.prompt_file:
        plan, stories = _plan_as_given(branch, site, options)
        plans = [plan]
    else:
        stories = branch_stories.changed_by(branch, site.project)
        plans = _plans_from_branch(branch, site, options, stories)
    _require_a_scope(plans)
    jobs = [plan.job for plan in plans]
    job = jobs[0] if len(jobs) == 1 else _joined(jobs, branch.changed)
    job = replace(job, branch_records=_state_files(branch, stories))
    findings: list[Finding] = []
    for story in stories:
        findings += branch_stories.objections(story)
    findings += _self_granted(job, _agreed_jobs(site, options, jobs, stories), branch.changed)
    return Contract(replace(plans[0], job=job), Remarks((_note(plans),), tuple(findings)))


def _plan_as_given(branch: Branch, site: Site, options: Options) -> tuple[Plan, list[StoryFile]]:
    """The plan for the story or prompt that the caller named, and that story if the branch changes it."""
    story = options.story and find_story.file_of(options.story)
    plan = plan_job.plan(replace(options, story=_on_base(branch, story)), site)
    path = plan.job.story_path
    if path and path in branch.changed:
        return plan, [branch_stories.read(branch, path)]
    return plan, []


def _agreed_jobs(site: Site, options: Options, jobs: Sequence[Job], stories: Sequence[StoryFile]) -> list[Job]:
    """The contracts that the base holds. None is needed, and none is given, unless the branch adds a story."""
    added = {story.path for story in stories if not story.on_base}
    if not added:
        return []
    default = plan_job.plan_task(options, site, None, Task(format="prompt")).job
    return [job for job in (default, *jobs) if job.story_path not in added]


def _self_granted(job: Job, agreed: Sequence[Job], changed: Sequence[str]) -> list[Finding]:
    """A story that the branch brings could allow anything. Where that goes beyond the base's scope, it is a doubt."""
    scopes = [each.scope for each in agreed if each.task.allowed]
    if not scopes:
        return []
    allowed = [path for path in changed if path not in job.branch_records and not job.scope.objection(path)]
    beyond = _refused_by_all(scopes, allowed)
    if not beyond:
        return []
    message = f"these paths are allowed only by a story that the branch itself adds: {some(beyond)}"
    return [Finding("scope", beyond[0], message, "open", rule="self-granted-scope", doubt=True)]


def _plans_from_branch(branch: Branch, site: Site, options: Options, stories: Sequence[StoryFile]) -> list[Plan]:
    found: list[tuple[Path | None, Task]] = []
    for story in stories:
        file = branch.base_root / story.origin if story.on_base else _on_base(branch, branch.root / story.path)
        found += [(file, task) for task in story.worked_on]
    if not found:
        found += branch_stories.named_by(branch, site.project) or [(None, Task(format="prompt"))]
    return [plan_job.plan_task(options, task_site(site, task), file, task) for file, task in found]


def _on_base(branch: Branch, file: Path | None) -> Path | None:
    """The base's version of a file. One that the base lacks is copied there, with its records and documents."""
    if file is None or not file.is_file() or not file.resolve().is_relative_to(branch.root):
        return file
    path = str(file.resolve().relative_to(branch.root))
    if not (branch.base_root / path).exists():
        for name in (path, *_companions(branch, branch_stories.read(branch, path))):
            twin = branch.base_root / name
            if (branch.root / name).is_file() and not os.path.lexists(twin):
                twin.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(branch.root / name, twin)
    return branch.base_root / path


def _state_files(branch: Branch, stories: Sequence[StoryFile]) -> tuple[str, ...]:
    return each_once(*((story.path, story.origin, *_companions(branch, story)) for story in stories))


def _companions(branch: Branch, story: StoryFile) -> list[str]:
    """The other files that hold a story's state. A new plan also brings its documents."""
    file, task = branch.root / story.path, next(iter(story.now.values()), None)
    if task is None:
        return []
    files = [house_style.sprint_file(file, task)]
    if task.format == "pipeline-task":
        files += TaskFiles(file).paths()
    if task.is_in_plan and not story.on_base and file.parent != branch.root:
        files += _new_documents(branch, file.parent)
    return [str(each.relative_to(branch.root)) for each in files if each and each.is_relative_to(branch.root)]


def _new_documents(branch: Branch, folder: Path) -> list[Path]:
    added = [branch.root / path for path in branch.changed if path.endswith(".md") and not branch.at_fork(path)]
    return [file for file in added if file.is_relative_to(folder)]


def _require_a_scope(plans: Sequence[Plan]) -> None:
    if not any(plan.job.task.allowed for plan in plans):
        story = plans[0].job.story_path
        problem = f"{story} allows no path" if story else "no story was found for the branch"
        hint = "pass --allow PATH or -s STORY, or commit a scope.default in .aiox/config.yaml on the base"
        raise PolicyError(f"{problem}, and the base has no scope.default", hint)


def _note(plans: Sequence[Plan]) -> str:
    stories = each_once(plan.job.story_path or "" for plan in plans)
    if stories:
        return f"the branch is reviewed under {some(stories, 10)}"
    return "the branch has no story, so it is reviewed under the base's scope and checks and the options given"


def _joined(jobs: Sequence[Job], changed: Sequence[str]) -> Job:
    """One contract for several stories. Each criterion's id starts with its story's."""
    names = [job.task.id or Path(job.story_path or "").stem for job in jobs]
    criteria: list[Requirement] = []
    extra_items: dict[str, Requirement] = {}
    checks: list[Check] = []
    bodies = []
    for name, job in zip(names, jobs, strict=True):
        criteria += [replace(each, id=f"{name}/{each.id}") for each in job.criteria]
        checks += job.checks
        bodies.append(f"# {name}\n\n{job.task.body}")
        for item in job.extra_items:
            if extra_items.setdefault(item.id, item) != item:
                extra_items[f"{name}/{item.id}"] = replace(item, id=f"{name}/{item.id}")
    task = replace(
        jobs[0].task,
        id=None,
        title=some(names, 10),
        body="\n\n".join(bodies),
        forbidden_prose=each_once(*(job.task.forbidden_prose for job in jobs)),
        steps=(),
    )
    return replace(
        jobs[0],
        task=task,
        criteria=tuple(criteria),
        extra_items=tuple(extra_items.values()),
        checks=tuple(dict.fromkeys(checks)),
        guarded_files=each_once(*(job.guarded_files for job in jobs)),
        scope=_any_of([job.scope for job in jobs], changed),
    )


def _refused_by_all(scopes: Sequence[scope.Scope], paths: Sequence[str]) -> list[str]:
    return [path for path in paths if all(each.objection(path) for each in scopes)]


def _any_of(scopes: Sequence[scope.Scope], changed: Sequence[str]) -> scope.Scope:
    """A path may change if one story lets it. What one story forbids may be just what another is about."""
    refused = _refused_by_all(scopes, changed)
    named = [scope.literal(path) for path in refused if any(each.forbids(path) for each in scopes)]
    common = [pattern for pattern in scopes[0].forbidden if all(pattern in each.forbidden for each in scopes)]
    return replace(
        scopes[0],
        allowed=each_once(*(each.allowed for each in scopes)),
        explicit=each_once(*(each.explicit or () for each in scopes)),
        forbidden=(*common, *named),
    )
