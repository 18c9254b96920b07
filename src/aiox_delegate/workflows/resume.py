"""Finding a blocked task and taking it up again."""

from pathlib import Path

from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.job import Options
from aiox_delegate.model.run import Run
from aiox_delegate.system.store import Store
from aiox_delegate.workflows import launch, observe, planning, stories
from aiox_delegate.workflows.iterate import iterate
from aiox_delegate.workflows.launch import Launched


def resume(folder: Path, story: Path | None = None, guidance: str = "", *, foreground: bool = False) -> Launched:
    """Continues the blocked task in `story` or, without one, the only blocked task of the repository."""
    store = Store.near(folder)
    undecided = (run for run in store.newest_first() if isinstance(run, Run) and run.decision is None and not run.batch)
    blocked = [
        run
        for run in undecided
        if run.status == "blocked" and run.kind == "task" and not observe.is_displaced(store.record(run.name), run)
    ]
    if story is None:
        found = {str(run.story or run.name): run.story for run in blocked}
        found |= {
            str(path): path for path in stories.blocked_files(planning.find_site(folder, git_required=False).project)
        }
        if len(found) != 1:
            problem = f"{len(found)} tasks are blocked: {some(found, 20)}" if found else "no task is blocked"
            raise InputError(problem, "name one: aiox-delegate resume FILE" if found else "see `aiox-delegate list`")
        [story] = found.values()
    for run in blocked:
        if run.story == (story and story.resolve()):
            return iterate(store.record(run.name), guidance, foreground=foreground)
    waiting = [task for task in stories.read(story) if task.state == "blocked"] if story else []
    if not waiting:
        raise InputError(f"{story} is not blocked", f"delegate it as new work: aiox-delegate -s {story}")
    options = Options(
        story=story,
        story_id=waiting[0].id,
        prompt=guidance or None,
        workdir=folder,
        allow_dirty=True,
        foreground=foreground,
    )
    return launch.delegate(options)
