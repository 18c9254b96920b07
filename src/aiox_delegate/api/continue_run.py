"""Taking a run, a batch or a best-of run further, or ending it: `iterate`, `resume` and `cancel`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from aiox_delegate.api.launch_run import delegate
from aiox_delegate.batch import redo_tasks
from aiox_delegate.batch.workers import remote_refs
from aiox_delegate.model import transitions
from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.job import Launched, Options
from aiox_delegate.model.run import Run
from aiox_delegate.run import iterate_run, work_site
from aiox_delegate.run.amend_contract import Amendment
from aiox_delegate.run.follow_run import interrupt, wait
from aiox_delegate.run.iterate_run import Correction
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system import processes
from aiox_delegate.system.files import until
from aiox_delegate.tasks import find_story
from aiox_delegate.tree import observe
from aiox_delegate.tree.observe import clear_leftovers

_PATIENCE_SECONDS = 20


Key = tuple[Path | None, str | None]  # A task's file and id; without a file, its slug.


def iterate(
    record: Record,
    guidance: str = "",
    *,
    amend: Amendment | None = None,
    now: bool = False,
    only: Sequence[str] = (),
    provider: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    attempts: int | None = None,
    from_attempt: int | None = None,
    foreground: bool = False,
) -> Launched:
    """Starts a further attempt in the background and returns at once. With `now`, a running one is interrupted.

    Of a batch, it redoes the tasks in `only`, by default those that are blocked or fail, and then their dependents.
    """
    if attempts is not None and attempts < 1:
        raise InputError(f"attempts is {attempts}, which is too few", "give 1 or more")
    correction = Correction(
        guidance=guidance,
        provider=provider,
        model=model,
        effort=effort,
        attempts=attempts,
        from_attempt=from_attempt,
        foreground=foreground,
        amend=amend or Amendment(),
    )
    record = record.or_winner()
    run = record.stored()
    if run.is_batch or run.batch:
        return _of_batch(record, run, only, correction, now)
    if only:
        raise InputError(f"--only picks tasks of a batch, but {run.name} is not a batch", "leave --only out")
    return iterate_run.iterate(record, correction, now=now)


def _of_batch(record: Record, run: Run, only: Sequence[str], correction: Correction, now: bool) -> Launched:
    """A task's own run stands for `--only` that task."""
    batch = record.store.record(run.batch) if run.batch else record
    if not batch.stored().is_batch:
        problem = f"{run.name} is a candidate of the --best-of run {batch.name}"
        raise InputError(problem, f"go on with the winner: aiox-delegate iterate {batch.name}")
    if now and batch.is_live():
        hint = f"wait for it, or stop all its tasks first: aiox-delegate cancel {batch.name}"
        raise InputError("--now cannot interrupt a task of a batch", hint)
    own_task = [run.task_id] if run.batch and run.task_id else []
    return redo_tasks.redo(batch, [only] if isinstance(only, str) else only or own_task, correction)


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
        return delegate(options)
    if run.batch:
        together = [each.task_id or "" for each in found.values() if each and each.batch == run.batch]
        return iterate(store.record(run.batch), guidance, only=together, foreground=foreground)
    record = store.record(run.name)
    return iterate(record, guidance, attempts=record.job.read().attempts, foreground=foreground)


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
        if isinstance(run, Run) and run.has_executor and run.rank in (None, 1):
            newest.setdefault((run.story, run.task_id if run.story else run.slug), run)
    undecided = ((key, run) for key, run in newest.items() if run.decision is None)
    return {key: run for key, run in undecided if not observe.is_displaced(store.record(run.name), run)}


def cancel(record: Record) -> Run:
    """Returns when no process of the run is left. Its work so far is kept."""
    interrupt(record)
    run = wait(record, _PATIENCE_SECONDS)
    record = record.store.record(run.name)
    if run.status == "running":
        processes.stop(run.pid, run.pid_started, by_force=True)
        if wait(record, _PATIENCE_SECONDS).status == "lost":
            record.apply(transitions.cancelled)
    for task in record.members():
        if task.load().status in ("running", "lost"):
            cancel(task)
    until(lambda: not processes.is_alive(run.pid, run.pid_started), 5)
    observe.ended(record)
    if run.batch:
        remote_refs.withdraw(record)
    with record.store.lock_tree(run.root):
        processes.end(lambda: processes.marked(run.token))
        return clear_leftovers(record, observe.seal(record))
