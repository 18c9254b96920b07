"""Reviewing a branch that was made without us, under the stories and the configuration of its base."""

import os
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks import scratch_copy
from aiox_delegate.model import scope, transitions
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.errors import InputError, PolicyError, some
from aiox_delegate.model.job import Check, Job, Options, Requirement, Turn
from aiox_delegate.model.review import Finding, Remarks
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Task
from aiox_delegate.model.untracked import never_lands
from aiox_delegate.project import load_config
from aiox_delegate.run import plan_job, reserve_run, start_run
from aiox_delegate.run.contract import each_once
from aiox_delegate.run.plan_job import Plan
from aiox_delegate.run.work_site import Site, task_site
from aiox_delegate.store.own_writes import is_own, is_report
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system import callers_sandbox
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.merge import merge
from aiox_delegate.system.git.runner import Git, split
from aiox_delegate.tasks import branch_stories, find_story, formats, update_story
from aiox_delegate.tasks.branch_stories import Branch, StoryFile
from aiox_delegate.tasks.gates.files import TaskFiles
from aiox_delegate.tree import baseline, observe
from aiox_delegate.verdict import assess, read_change, review_run
from aiox_delegate.verdict.assess import Ruling

_FOR_AGENTS = (
    "/SKILL.md",
    "/.mcp.json",
    "/.claude/settings.local.json",
    "/.codex/config.toml",
    "/.gemini/settings.json",
)


def review_branch(
    base: str, options: Options | None = None, ruling: Ruling | None = None, judge: str | None = None
) -> review_run.Reviewed:
    """Judges what the work tree would add to `base` if it were merged now."""
    options = options or Options()
    workdir = (options.workdir or Path.cwd()).resolve()
    callers_sandbox.require_outside(workdir)
    git, store = Git.discover(workdir), Store.near(workdir)
    if not (options.workdir or options.story or options.prompt or options.prompt_file or options.allow):
        # A branch is the same wherever the caller stands.
        workdir = next(iter(_configured_folders(git, workdir)), workdir)
    tip, fork = _tip_and_fork(git, base)
    settings = _callers_settings(store, git, tip, workdir)
    contract = _contract(store, git, tip, fork, replace(options, workdir=workdir), settings)
    prototype = replace(start_run.new_run(contract.plan, store), kind="audit", provider="none")
    with store.lock_tree(git.root), reserve_run.reserved(store, prototype) as (record, run, lock):
        _record_start(record, run, contract.plan.job, git, fork)
        ended = transitions.branch_reviewed(run)
        end = _record_end(record, ended, git, settings)
        uncommitted = _uncommitted(git, end)
        end, said = _onto_the_tip(record, ended, git, end, tip, fork) if tip != fork else (end, Remarks())
        if settings:
            said = replace(said, notes=(*said.notes, f"the settings come from your uncommitted {some(settings)}"))
        if uncommitted:
            note = f"this review includes uncommitted work, so commit it before you push: {some(uncommitted)}"
            said = replace(said, notes=(note, *said.notes))
        notes, findings = contract.remarks.notes + said.notes, contract.remarks.findings + said.findings
        record.remarks.write(Remarks(notes, findings))
        seen = assess.observed(record, ended, end)
        evidence = read_change.read(record, ended, seen)
        evidence, result = assess.assess(record, evidence, ruling or Ruling(), judge=judge)
        record.apply(transitions.branch_reviewed)
        reviewed = review_run.conclude(record, evidence, result)
        baseline.forget(record)
    os.close(lock)
    return reviewed


def _configured_folders(git: Git, workdir: Path) -> list[Path]:
    """The nearest comes first."""
    folders = load_config.folders_up_to(git.root, workdir)
    return [folder for folder in folders if (folder / load_config.OWN_FILE).is_file()]


def _tip_and_fork(git: Git, base: str) -> tuple[str, str]:
    """The base's commit, and the commit at which the branch left it."""
    tip = git.resolve(f"{base}^{{commit}}")
    fork = tip and git.porcelain.fork_from(tip)
    if tip and fork:
        return tip, fork
    name = base.removeprefix("origin/")
    fetch = f"origin +refs/heads/{name}:refs/remotes/origin/{name}"
    problem = f"--base {base}: {'it has no merge base with HEAD' if tip else 'no such commit'}"
    if git.porcelain.is_shallow():
        hint = f"run `git fetch --unshallow {fetch}`, or give actions/checkout `fetch-depth: 0`"
        raise InputError(f"{problem} in this shallow clone", hint)
    if tip:
        raise InputError(problem, "name the branch that this one was made from")
    if git.resolve(f"refs/remotes/origin/{base}"):
        raise InputError(problem, f"did you mean origin/{base}?")
    raise InputError(problem, f"check the name, or run `git fetch {fetch}`")


def _callers_settings(store: Store, git: Git, tip: str, workdir: Path) -> list[str]:
    """Configuration that no commit brings: a file that is not in git at all, or what `init` has just written."""
    found = []
    for folder in _configured_folders(git, workdir):
        file = folder / load_config.OWN_FILE
        path = str(file.relative_to(git.root))
        is_in_git = git.resolve(f"{tip}:{path}") or git.resolve(f"HEAD:{path}")
        if not is_in_git or (is_own(store.home, file) and not git.succeeds("diff", "--quiet", "HEAD", "--", path)):
            found.append(path)
    return found


def _record_start(record: Record, run: Run, job: Job, git: Git, fork: str) -> None:
    """Records the fork as if a run had been launched there."""
    surveyed = baseline.survey_for(record.store, run, git)
    now = baseline.freeze(surveyed, record, run, job)
    top, tree = now.layers[""], git.tree_of(fork)
    differing = tuple(delta.path for delta in surveyed.checkout.diff({"": tree}, {"": top.tree}))
    start = replace(top, tree=tree, state=replace(top.state, head=fork))
    record.baseline.write(replace(now, layers=now.layers | {"": start}, recheck=differing, dirty=differing))
    record.job.write(job)
    record.turn.write(Turn())
    record.run.write(run)


def _record_end(record: Record, run: Run, git: Git, settings: Sequence[str]) -> Snapshot:
    end = observe.record_end(record, run)
    assert end
    end = replace(end, own=(*end.own, *settings, *_written_by_us(record.store, git, _new_files(git))))
    record.end.write(end)
    return end


def _uncommitted(git: Git, end: Snapshot) -> list[str]:
    deltas = Checkout({"": git}).diff_one("", git.tree_of("HEAD"), end.trees[""])
    return [delta.path for delta in deltas if delta.path not in end.own and not never_lands(delta.path, ())]


def _written_by_us(store: Store, git: Git, new_files: Sequence[str]) -> list[str]:
    """A review's reports, and the files that `init --agent` writes, are no part of the branch."""
    for_agents = [path for path in new_files if f"/{path}".endswith(_FOR_AGENTS)]
    untouched = [path for path in for_agents if is_own(store.home, git.root / path)]
    return [*untouched, *(path for path in new_files if is_report(store.home, git.root / path))]


def _onto_the_tip(record: Record, run: Run, git: Git, end: Snapshot, tip: str, fork: str) -> tuple[Snapshot, Remarks]:
    """The base has moved on. Its tip becomes the baseline, and the merge becomes the tree under review."""
    tree, conflicts = _merged(git, end.trees[""], tip, fork)
    if conflicts:
        problem = f"the branch conflicts with the base in {some(conflicts)}, so what would land was not checked"
        problem += "; merge the base into it, or rebase it"
        finding = Finding("repository", conflicts[0], problem, "open", rule="conflict", doubt=True)
        return end, Remarks(findings=(finding,))
    start = record.baseline.read()
    top = replace(start.layers[""], tree=git.tree_of(tip))
    record.baseline.write(replace(start, layers=start.layers | {"": top}))
    end = replace(end, trees=end.trees | {"": tree})
    git.set_refs({run.ref("baseline"): top.tree, run.ref("result"): tree})
    record.end.write(end)
    return end, Remarks(("the base has moved on, so the branch is reviewed and checked as merged into it",))


def _merged(git: Git, tree: str, tip: str, fork: str) -> tuple[str, tuple[str, ...]]:
    """The tree that would land, and the paths that conflict."""
    checkout = Checkout({"": git})
    merged = merge(checkout, checkout.diff_one("", fork, tip), checkout.diff_one("", fork, tree))
    if not merged.conflicts:
        return git.overlay(git.tree_of(tip), merged.entries), ()
    # Git's own merge follows renames too, but only from 2.38 can it do so without a work tree.
    commit = git.commit(tree, [git.resolve("HEAD")], "Branch under review")
    answer = git.text("merge-tree", "--write-tree", tip, commit, ok=(0, 1, 128, 129)).splitlines()
    return (answer[0], ()) if len(answer) == 1 else (tree, merged.conflicts)


def _new_files(git: Git) -> list[str]:
    """Those that no commit holds yet."""
    staged = split(git("diff-index", "--cached", "--name-only", "-z", "--diff-filter=A", "HEAD", "--"))
    return [*staged, *split(git("ls-files", "-z", "--others", "--exclude-standard"))]


class Contract(Struct, frozen=True):
    plan: Plan  # The plan's paths lead into the copy of the base.
    remarks: Remarks


class _ScopeClaim(Struct, frozen=True, kw_only=True):
    """A story that the branch is reviewed under, or the lack of one."""

    plan: Plan
    # The base has it, ready for work, or the caller gave it. Anyone can add a story, or name one that is long done.
    is_agreed: bool
    is_advanced: bool = False  # The branch changes its status or its steps.

    @property
    def scope(self) -> scope.Scope:
        return self.plan.job.scope


def _contract(store: Store, git: Git, tip: str, fork: str, options: Options, settings: Sequence[str]) -> Contract:
    """It is made in a scratch copy of the base, and its paths are then led back to the work tree."""
    with scratch_copy.as_repository(store, git, git.tree_of(tip)) as copy:
        there = copy.root / (options.workdir or git.root).relative_to(git.root)
        there.mkdir(parents=True, exist_ok=True)
        for path in settings:
            write_atomic(copy.root / path, (git.root / path).read_bytes())
        site = Site(there, copy, load_config.load(there, copy.root))
        contract = _contract_of(_branch(store, git, fork, copy.root, settings), site, options)
    plan, story = contract.plan, contract.plan.story
    if story and story.is_relative_to(copy.root):
        story = git.root / story.relative_to(copy.root)
    here = Site(git.root / plan.site.workdir.relative_to(copy.root), git, site.project)
    return replace(contract, plan=replace(plan, site=here, story=story))


def _branch(store: Store, git: Git, fork: str, base_root: Path, settings: Sequence[str]) -> Branch:
    @cache
    def at_fork(path: str) -> bytes | None:
        return git("cat-file", "blob", f"{fork}:{path}", ok=(0, 128)) or None

    changed = split(git("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", fork, "--"))
    new_files = _new_files(git)
    set_aside = {*settings, *_written_by_us(store, git, new_files)}
    # In a pull request's job, HEAD is detached and the runner names the branch.
    name = git.text("branch", "--show-current") or os.environ.get("GITHUB_HEAD_REF", "")
    return Branch(
        root=git.root,
        base_root=base_root,
        at_fork=at_fork,
        changed=[path for path in dict.fromkeys((*changed, *new_files)) if path not in set_aside],
        new_files=new_files,
        name=name,
        subjects=git.porcelain.subjects_since(fork),
    )


def _contract_of(branch: Branch, site: Site, options: Options) -> Contract:
    """`site` lies in the copy of the base, so that the branch cannot loosen its own story or settings."""
    options = replace(options, prompt_file=_on_base(branch, options.prompt_file), force=True)
    options = replace(options, sandbox="workspace-write", slug=options.slug or "review")
    default = _ScopeClaim(plan=plan_job.plan_task(options, site, None, Task(format="prompt")), is_agreed=True)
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


def _claim_as_given(branch: Branch, site: Site, options: Options) -> tuple[list[_ScopeClaim], list[StoryFile]]:
    """The story or prompt that the caller named, and that story's file if the branch changes it."""
    file = options.story and find_story.file_of(options.story, options.story_id)
    plan = plan_job.plan(replace(options, story=_on_base(branch, file)), site)
    path = plan.job.story_path
    if not path or path not in branch.changed:
        return [_ScopeClaim(plan=plan, is_agreed=True)], []
    story = branch_stories.read(branch, path)
    is_agreed = path in branch.new_files or (branch.at_fork(story.origin) is not None and bool(story.on_base))
    return [_ScopeClaim(plan=plan, is_agreed=is_agreed)], [story]


def _claims_of_branch(branch: Branch, site: Site, options: Options, stories: Sequence[StoryFile]) -> list[_ScopeClaim]:
    """Those that the branch changes, and also those that it names, so that adding one story sheds no other."""

    def claim(file: Path | None, task: Task, *, is_on_base: bool, is_advanced: bool = False) -> _ScopeClaim:
        plan = plan_job.plan_task(options, task_site(site, task), file, task)
        is_agreed = is_on_base and task.state in ("ready", "blocked")
        return _ScopeClaim(plan=plan, is_agreed=is_agreed, is_advanced=is_advanced)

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


def _scope_of(claims: Sequence[_ScopeClaim], default: _ScopeClaim, changed: Sequence[str]) -> scope.Scope:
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


def _lists(claim: _ScopeClaim, path: str) -> list[str]:
    """The patterns by which the story itself allows the path."""
    if claim.plan.job.options.allowed_by_default or claim.scope.objection(path):
        return []
    return [pattern for pattern in claim.scope.allowed if scope.matcher((pattern,))(path)]


def _self_granted(claims: Sequence[_ScopeClaim], allowed: Sequence[str]) -> list[Finding]:
    """A story that nobody has agreed to could allow anything. Where it goes beyond what is agreed, it is a doubt."""
    agreed = [claim.scope for claim in claims if claim.is_agreed]
    beyond = [path for path in allowed if all(each.objection(path) for each in agreed)]
    if not beyond:
        return []
    cause = "a story that the branch itself adds, or that is not ready for work on the base"
    message = f"these paths are allowed only by {cause}: {some(beyond)}"
    return [Finding("scope", beyond[0], message, "open", rule="self-granted-scope", doubt=True)]


def _disputed(claims: Sequence[_ScopeClaim], allowed: Sequence[str]) -> list[Finding]:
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
    files = [update_story.state_file(file, task)]
    if formats.of(task).has_gates:
        files += TaskFiles(file).paths()
    if formats.of(task).is_plan and not story.on_base and file.parent != branch.root:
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
