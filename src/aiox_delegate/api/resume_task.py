"""Finding a blocked task and taking it up again."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from aiox_delegate.api import launch_run
from aiox_delegate.api.iterate_run import iterate
from aiox_delegate.attempt import work_site
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.changes import observe
from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.job import Job, Options
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Store
from aiox_delegate.stories import find_story

Key = tuple[Path | None, str | None]  # A task's file and id; without a file, its slug.


def resume(folder: Path, story: Path | None = None, guidance: str = "", *, foreground: bool = False) -> Launched:
    """Continues a blocked task in `story` or, without one, the only blocked task of the repository."""
    store = Store.near(folder)
    found = _blocked(store, folder, story and story.resolve())
    _require_clear_choice(found, story)
    (path, task_id), run = next(iter(found.items()))
    if run is None:
        options = Options(
            story=path,
            story_id=task_id,
            prompt=guidance or None,
            workdir=folder,
            allow_dirty=True,
            foreground=foreground,
        )
        return launch_run.delegate(options)
    if run.batch:
        together = [each.task_id or "" for each in found.values() if each and each.batch == run.batch]
        return iterate(store.record(run.batch), guidance, only=together, foreground=foreground)
    record = store.record(run.name)
    return iterate(record, guidance, attempts=record.read("job", Job).attempts, foreground=foreground)


def _require_clear_choice(found: dict[Key, Run | None], story: Path | None) -> None:
    if story and not found:
        raise InputError(f"{story} is not blocked", f"see `aiox-delegate list`, or delegate it anew with -s {story}")
    if not found:
        raise InputError("no task is blocked", "see `aiox-delegate list`")
    if story is None and len(found) > 1:
        names = dict.fromkeys(str(path or name) for path, name in found)
        hint = "name one: aiox-delegate resume FILE, or aiox-delegate iterate SLUG"
        raise InputError(f"{len(found)} tasks are blocked: {some(names, 20)}", hint)


def _blocked(store: Store, folder: Path, story: Path | None) -> dict[Key, Run | None]:
    """Each blocked task, with the run to build on if there is one. A run knows better than the task's file."""
    runs = _open_runs(store)
    found: dict[Key, Run | None] = {
        key: run for key, run in runs.items() if run.status == "blocked" and story in (None, run.story)
    }
    paths = [story] if story else _files_to_search(store, folder)
    for key in _marked_as_blocked(paths):
        run = runs.get(key)
        if run is None or run.status not in ("running", "completed"):
            found[key] = run
    return found


def _marked_as_blocked(paths: Iterable[Path]) -> Iterator[Key]:
    for path in paths:
        for task in find_story.read(path):
            if task.state == "blocked":
                yield path, task.id


def _files_to_search(store: Store, folder: Path) -> list[Path]:
    """A plan or a list of tasks may lie outside the story folders, but the run that blocked a task names its file."""
    site = work_site.find_site(folder, git_required=False)
    runs = (run for run in store.newest_first() if isinstance(run, Run) and run.status == "blocked")
    named = [run.story for run in runs if run.story and run.checkout == site.root and run.story.is_file()]
    return find_story.blocked_files(site.project, named)


def _open_runs(store: Store) -> dict[Key, Run]:
    """Each task's newest run, if it can still be continued."""
    newest: dict[Key, Run] = {}
    for run in store.newest_first():
        if isinstance(run, Run) and run.kind == "task" and run.rank in (None, 1):
            newest.setdefault((run.story, run.task_id if run.story else run.slug), run)
    undecided = ((key, run) for key, run in newest.items() if run.decision is None)
    return {key: run for key, run in undecided if not observe.is_displaced(store.record(run.name), run)}
