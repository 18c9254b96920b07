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


class _Claim(Struct, frozen=True, kw_only=True):
    """A story that the branch is reviewed under, or the lack of one."""

    plan: Plan
    # The base has it, ready for work, or the caller gave it. Anyone can add a story, or name one that is long done.
    is_agreed: bool
    is_advanced: bool = False  # The branch changes its status or its steps.

    @property
    def scope(self) -> scope.Scope:
        return self.plan.job.scope


def contract_of(branch: Branch, site: Site, options: Options) -> Contract:
    """`site` lies in the copy of the base, so that the branch cannot loosen its own story or settings."""
    options = replace(options, prompt_file=_on_base(branch, options.prompt_file), force=True)
    options = replace(options, sandbox="workspace-write", slug=options.slug or "review")
    default = _Claim(plan=plan_job.plan_task(options, site, None, Task(format="prompt")), is_agreed=True)
    if options.story or options.story_id or options.prompt or options.prompt_file:
        claims, stories = _claim_as_given(branch, site, options)
    else:
        stories = branch_stories.changed_by(branch, site.project)
        claims = _claims_of_branch(branch, site, options, stories) or [default]
    plans = [claim.plan for claim in claims]
    _require_a_scope(plans)
    records = _state_files(branch, stories)
    changed = [path for path in branch.changed if path not in records]
    job = plans[0].job if len(plans) == 1 else _joined([plan.job for plan in plans])
    job = replace(job, branch_records=records, scope=_scope_of(claims, default, changed))
    findings: list[Finding] = []
    for story in stories:
        findings += branch_stories.objections(story)
    allowed = [path for path in changed if not job.scope.objection(path)]
    findings += _self_granted([default, *claims], allowed)
    findings += _disputed(claims, allowed)
    return Contract(replace(plans[0], job=job), Remarks((_note(plans),), tuple(findings)))


def _claim_as_given(branch: Branch, site: Site, options: Options) -> tuple[list[_Claim], list[StoryFile]]:
    """The story or prompt that the caller named, and that story's file if the branch changes it."""
    file = options.story and find_story.file_of(options.story)
    plan = plan_job.plan(replace(options, story=_on_base(branch, file)), site)
    path = plan.job.story_path
    if not path or path not in branch.changed:
        return [_Claim(plan=plan, is_agreed=True)], []
    story = branch_stories.read(branch, path)
    is_agreed = path in branch.new_files or (branch.at_fork(story.origin) is not None and bool(story.on_base))
    return [_Claim(plan=plan, is_agreed=is_agreed)], [story]


def _claims_of_branch(branch: Branch, site: Site, options: Options, stories: Sequence[StoryFile]) -> list[_Claim]:
    """Those that the branch changes, and also those that it names, so that adding one story sheds no other."""

    def claim(file: Path | None, task: Task, *, is_on_base: bool, is_advanced: bool = False) -> _Claim:
        plan = plan_job.plan_task(options, task_site(site, task), file, task)
        is_agreed = is_on_base and task.state in ("ready", "blocked")
        return _Claim(plan=plan, is_agreed=is_agreed, is_advanced=is_advanced)

    if any(story.advances(name) for story in stories for name in story.on_base):
        branch = replace(branch, subjects=())  # A commit may mention other stories in passing.
    named = branch_stories.named_by(branch, site.project)  # Before the branch's own stories are copied to the base.
    claims = {}
    for story in stories:
        file = branch.base_root / story.origin if story.on_base else _on_base(branch, branch.root / story.path)
        for task in story.worked_on:
            is_on_base = task.id in story.on_base
            claims[file, task.id] = claim(file, task, is_on_base=is_on_base, is_advanced=story.advances(task.id))
    for file, task in named:
        if (file, task.id) not in claims:
            claims[file, task.id] = claim(file, task, is_on_base=True)
    return list(claims.values())


def _scope_of(claims: Sequence[_Claim], default: _Claim, changed: Sequence[str]) -> scope.Scope:
    """A path may change if one story lets it, but only an agreed story's own list lifts what another forbids."""
    scopes = [claim.scope for claim in claims]
    if all(claim.plan.job.task.state == "finished" and not claim.is_agreed for claim in claims):
        scopes.append(default.scope)  # A follow-up is not held to the story that it mentions.
    if len(scopes) == 1:
        return scopes[0]
    agreed = [claim for claim in claims if claim.is_agreed]

    def stays_forbidden(path: str) -> bool:
        if all(each.objection(path) for each in scopes):
            return any(each.forbids(path) for each in scopes)
        return any(claim.scope.forbids(path) for claim in agreed) and not any(_lists(claim, path) for claim in agreed)

    common = [pattern for pattern in scopes[0].forbidden if all(pattern in each.forbidden for each in scopes)]
    named = [scope.literal(path) for path in changed if stays_forbidden(path)]
    return replace(
        scopes[0],
        allowed=each_once(*(each.allowed for each in scopes)),
        explicit=each_once(*(each.explicit or () for each in scopes)),
        forbidden=(*common, *named),
    )


def _lists(claim: _Claim, path: str) -> list[str]:
    """The patterns by which the story itself allows the path."""
    if claim.plan.job.options.allowed_by_default or claim.scope.objection(path):
        return []
    return [pattern for pattern in claim.scope.allowed if scope.matcher((pattern,))(path)]


def _self_granted(claims: Sequence[_Claim], allowed: Sequence[str]) -> list[Finding]:
    """A story that nobody has agreed to could allow anything. Where it goes beyond what is agreed, it is a doubt."""
    beyond = [path for path in allowed if all(claim.scope.objection(path) for claim in claims if claim.is_agreed)]
    if not beyond:
        return []
    cause = "a story that the branch itself adds, or that is not ready for work on the base"
    message = f"these paths are allowed only by {cause}: {some(beyond)}"
    return [Finding("scope", beyond[0], message, "open", rule="self-granted-scope", doubt=True)]


def _disputed(claims: Sequence[_Claim], allowed: Sequence[str]) -> list[Finding]:
    """What one story forbids may be just what another is about. A wide pattern, or a mere mention, does not show it."""
    agreed = [claim for claim in claims if claim.is_agreed]
    disputed = []
    for path in allowed:
        patterns = [pattern for claim in agreed if claim.is_advanced for pattern in _lists(claim, path)]
        for forbids in (claim.scope.forbids for claim in agreed if claim.scope.forbids(path)):
            if not any(scope.is_covered(pattern, forbids) for pattern in patterns):
                disputed.append(path)
    if not disputed:
        return []
    message = f"one of the branch's stories forbids these paths, and another allows them: {some(each_once(disputed))}"
    return [Finding("scope", disputed[0], message, "open", rule="disputed-scope", doubt=True)]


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
        hint = "pass --allow PATH or -s STORY, or run `aiox-delegate init` on the base and commit .aiox/config.yaml"
        raise PolicyError(f"{problem}, and the base has no scope.default", hint)


def _note(plans: Sequence[Plan]) -> str:
    stories = each_once(plan.job.story_path or "" for plan in plans)
    if stories:
        return f"the branch is reviewed under {some(stories, 10)}"
    return "the branch has no story, so it is reviewed under the base's scope and checks and the options given"


def _joined(jobs: Sequence[Job]) -> Job:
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
    )
