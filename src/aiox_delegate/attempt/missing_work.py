"""A worktree starts from HEAD, so it lacks the work of a task that was accepted and not yet committed."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from aiox_delegate.attempt.work_site import Site
from aiox_delegate.git import status
from aiox_delegate.model.errors import InputError, RepositoryError, some
from aiox_delegate.model.job import Options
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Task
from aiox_delegate.store.records import Store
from aiox_delegate.stories.dependencies import Surroundings

_RECENT_RUNS = 500


def require_committed(store: Store, site: Site, options: Options, starting: Iterable[tuple[Path, Task]]) -> None:
    """Refuses to start a task without work that it builds on. Each task comes with its file."""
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
    recent = (run for run in islice(store.newest_first(), _RECENT_RUNS) if isinstance(run, Run))
    accepted = [run for run in recent if run.decision == "accepted" and run.checkout == site.root and not run.commit]
    if not accepted or site.git is None:
        return []
    lines = status.read(site.git)
    dirty = {line.path for line in lines}
    new = {line.path for line in lines if line.is_untracked or line.is_newly_added}
    found = []
    for run in accepted:
        review = store.record(run.name).get("review", Review)
        if run.story is None or review is None:
            continue
        # Once the task's own file is committed, an edit to a tracked file is more likely the user's next work.
        suspects = dirty if site.from_root(run.story) in dirty else new
        paths = [change.path for change in review.changes if change.path in suspects]
        if paths:
            found.append((run, paths))
    return found


def _builds_on(surroundings: Surroundings, file: Path, task: Task, run: Run) -> bool:
    if task.is_in_plan and run.story == file:
        return True
    for reference in task.depends_on:
        try:
            found = surroundings.find(reference, task, file)
        except InputError:
            continue
        if found and found[0] == run.story and found[1].id in (None, run.task_id):
            return True
    return False
