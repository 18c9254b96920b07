"""The reasons for which a planned task may not start: it is not ready, or work that it builds on is missing."""

import shlex
from collections.abc import Iterable
from itertools import islice, takewhile
from pathlib import Path

from aiox_delegate.model import scope
from aiox_delegate.model.errors import InputError, PolicyError, RepositoryError, some
from aiox_delegate.model.job import Options
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Task
from aiox_delegate.run.plan_job import DEFAULT_SCOPE, Plan
from aiox_delegate.run.work_site import Site
from aiox_delegate.store.records import Store
from aiox_delegate.system.git import user_index
from aiox_delegate.tasks import find_story, formats
from aiox_delegate.tasks.find_story import Surroundings

_MOST_OFFERED = 40
_RECENT_RUNS = 30

_RECENT_ACCEPTS = 500


class NoScopeError(PolicyError):
    """The task allows no path. `options` would give it a scope."""

    def __init__(self, name: str, offered: list[str]) -> None:
        self.lead = "if the paths that it mentions are the scope" if offered else "to name the scope"
        self.options = [word for path in offered or ["PATH"] for word in ("--allow", path)]
        problem = f"{name} allows no path: pass --allow, add an Allowed section, or set {DEFAULT_SCOPE}"
        super().__init__(problem, f"{self.lead}, add: {shlex.join(self.options)}")

    def repeating(self, command: list[str]) -> PolicyError:
        """The same refusal, with the caller's whole command in its hint."""
        return PolicyError(self.message, f"{self.lead}, run: {shlex.join([*command, *self.options])}")


def require_delegable(planned: Plan) -> None:
    """The spec's pre-conditions on the work itself."""
    task = planned.job.task
    name = _name(planned)
    if not planned.job.options.force:
        _require_a_developers_turn(planned)
    if not task.criteria and not planned.job.options.plan_criteria:
        also = "" if task.allowed else ", and the scope with --allow PATH"
        hint = (
            f"add an Acceptance Criteria section, pass --plan-criteria to have them quoted, or --criterion TEXT{also}"
        )
        raise PolicyError(f"{name} has no acceptance criteria", hint)
    if not task.allowed:
        raise NoScopeError(name, _offered_paths(planned))
    closed = scope.unwritable(task.allowed, task.forbidden)
    if len(closed) == len(task.allowed):
        problem = f"Forbidden covers all that is allowed ({some(closed)}), and forbidden wins, so no file may change"
        raise PolicyError(problem, "narrow the Forbidden entry, or allow another path with --allow")
    if task.tests_required and all(check.item == "outputs" for check in planned.job.checks):
        raise PolicyError(f"task {task.id} requires tests but has no check", "give it a test_command, or pass --check")


def _name(planned: Plan) -> str:
    task = planned.job.task
    return f"task {task.id} of {planned.story}" if formats.of(task).is_plan else str(planned.story or "the prompt")


def _require_a_developers_turn(planned: Plan) -> None:
    task, name = planned.job.task, _name(planned)
    if task.state in ("draft", "shelved", "finished"):
        raise PolicyError(f"{name} is {task.state} (status: {task.status})", "make it ready, or pass --force")
    if task.other_role:
        problem = f"{name} is work for {task.other_role}, not for a developer"
        raise PolicyError(problem, "keep it with that role, or pass --force")


def _offered_paths(planned: Plan) -> list[str]:
    site, offered = planned.site, []
    for path in planned.job.task.mentioned:
        from_root = site.from_root(site.workdir / path)
        if not planned.job.scope.forbids(from_root) and from_root.partition("/")[0] not in (".git", ".."):
            offered.append(path)
    return offered[:_MOST_OFFERED]


def require_its_turn(planned: Plan, store: Store) -> list[str]:
    """For a task that starts outside a batch. Refuses it before its dependencies, and gives warnings."""
    warnings = [*_dependency_warnings(planned), *_order_warnings(planned), *_repeat_warnings(planned, store)]
    task, options = planned.job.task, planned.job.options
    if options.worktree and planned.story and (task.depends_on or task.in_order):
        require_committed(store, planned.site, options, [(planned.story, task)])
    return warnings


def _dependency_warnings(planned: Plan) -> list[str]:
    task, options = planned.job.task, planned.job.options
    if not task.depends_on or formats.of(task).has_gates:  # A record's gate looks at its dependencies.
        return []
    surroundings = Surroundings(planned.site.project)
    file = planned.story or options.prompt_file or planned.site.project.story_folder / "prompt"
    unfinished, unknown = [], []
    for reference in task.depends_on:
        try:
            found = surroundings.find(reference, task, file)
        except InputError:
            found = None
        if found is None:
            unknown.append(reference)
        elif found[1].state != "finished" and (found[0], found[1].id) != (planned.story, task.id):
            unfinished.append(f"{reference} ({found[1].status or 'not started'})")
    if unfinished and not options.force:
        problem = f"{_name(planned)} depends on unfinished work: {some(unfinished)}"
        raise PolicyError(problem, "finish that first, run them together with `aiox-delegate batch`, or pass --force")
    warnings = []
    if unfinished:
        warnings.append(f"the task depends on unfinished work: {some(unfinished)}")
    if unknown:
        warnings.append(
            f"the task depends on {some(unknown)}, for which no task file was found: make sure it is finished"
        )
    return warnings


def _order_warnings(planned: Plan) -> list[str]:
    task = planned.job.task
    if not (task.in_order and planned.story):
        return []
    before = takewhile(lambda other: other.id != task.id, find_story.read(planned.story))
    waiting = [other.id or "" for other in before if other.state not in ("finished", "shelved")]
    return [f"the plan has unfinished tasks before this one: {some(waiting)}"] if waiting else []


def _repeat_warnings(planned: Plan, store: Store) -> list[str]:
    if planned.story is None or formats.of(planned.job.task).holds == "definition":
        return []
    for run in islice(store.newest_first(), _RECENT_RUNS):
        if not isinstance(run, Run) or run.decision or run.next or not run.has_executor or run.batch:
            continue
        if (run.story, run.task_id) == (planned.story, planned.job.task.id):
            return [f"this task was started already, in the run {run.name}, which is {run.status} and undecided"]
    return []


def require_committed(store: Store, site: Site, options: Options, starting: Iterable[tuple[Path, Task]]) -> None:
    """Refuses to start a task without work that it builds on. Each task comes with its file.

    A worktree starts from HEAD, so it lacks the work of a task that was accepted and not yet committed.
    """
    builders = [(file, task) for file, task in starting if task.depends_on or task.in_order]
    if options.allow_dirty or options.force or not builders:
        return
    uncommitted = _uncommitted_accepts(store, site)
    if not uncommitted:
        return
    surroundings = Surroundings(site.project)
    for file, task in builders:
        for run, paths in uncommitted:
            if _builds_on(surroundings, file, task, run):
                name = task.id or file.stem
                problem = f"task {name} builds on {run.task_id or run.slug}, whose work is not committed: {some(paths)}"
                hint = "a worktree starts from HEAD, so commit that work, or pass --allow-dirty"
                raise RepositoryError(problem, hint)


def _uncommitted_accepts(store: Store, site: Site) -> list[tuple[Run, list[str]]]:
    """The accepted runs of task files, each with those of its files that are still to be committed."""
    recent = (run for run in islice(store.newest_first(), _RECENT_ACCEPTS) if isinstance(run, Run))
    accepted = [run for run in recent if run.decision == "accepted" and run.checkout == site.root and not run.commit]
    if not accepted or site.git is None:
        return []
    lines = user_index.status(site.git)
    dirty = {line.path for line in lines}
    new = {line.path for line in lines if line.is_untracked or line.is_newly_added}
    found = []
    for run in accepted:
        review = store.record(run.name).review.get()
        if run.story is None or review is None:
            continue
        # Once the task's own file is committed, an edit to a tracked file is more likely the user's next work.
        suspects = dirty if site.from_root(run.story) in dirty else new
        paths = [change.path for change in review.changes if change.path in suspects]
        if paths:
            found.append((run, paths))
    return found


def _builds_on(surroundings: Surroundings, file: Path, task: Task, run: Run) -> bool:
    if formats.of(task).is_plan and run.story == file:
        return True
    for reference in task.depends_on:
        try:
            found = surroundings.find(reference, task, file)
        except InputError:
            continue
        if found and found[0] == run.story and found[1].id in (None, run.task_id):
            return True
    return False
