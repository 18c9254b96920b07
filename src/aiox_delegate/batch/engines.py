"""An engine gets a batch's tasks done: on this machine, or on workers. It has `submit`, `poll` and `cancel`."""

from aiox_delegate.run import follow_run, supervisor
from aiox_delegate.run.detach import Work, detach
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.system import processes

_FEWEST_QUEUED = 4


class LocalEngine:
    def __init__(self, supervise: Work = supervisor.supervise) -> None:
        self.supervise = supervise
        self.working: dict[str, Record] = {}  # Each submitted task's newest attempt, by the task's id.

    def has_room(self, provider: str) -> bool:
        """Whether a task for this provider could start now, apart from the batch's own limit."""
        return True

    def can_take_up(self, task: Record) -> bool:
        """Whether the work of an attempt has gone on although its supervisor died."""
        return False

    def submit(self, name: str, task: Record, life_lock: int) -> None:
        detach(task, life_lock, self.supervise)
        if not task.end.exists():
            run_dir.publish(task, task.stored(), task.job.read(), task.turn.read())
        self.working[name] = task

    def poll(self) -> dict[str, Record]:
        """The last attempts of the tasks that have ended since the previous poll."""
        ended = {}
        for name, task in list(self.working.items()):
            if task.is_live():
                continue
            self.working[name] = task.latest()
            if self.working[name].name == task.name:
                ended[name] = self.working.pop(name)
        processes.reap_orphans()
        return ended

    def cancel(self, seconds: float) -> None:
        for task in self.working.values():
            follow_run.interrupt(task)
        for task in self.working.values():
            follow_run.wait(task, seconds)


def engine_for(uses_workers: bool) -> LocalEngine:
    if not uses_workers:
        return LocalEngine()
    return TemporalEngine()


class TemporalEngine(LocalEngine):
    """Each task still has a supervisor here, which has its attempts made by workers on other machines."""

    def __init__(self) -> None:
        from aiox_delegate.batch.workers import coordinator  # The SDK is an extra, and slow to import.

        super().__init__(coordinator.supervise)
        self._queued: dict[str, str] = {}  # The provider of each task that no worker has taken yet.

    def has_room(self, provider: str) -> bool:
        """One task is queued for each that is at work, so a batch grows to as many slots as the workers have."""
        at_work = len(self.working) - len(self._queued)
        return list(self._queued.values()).count(provider) < max(_FEWEST_QUEUED, at_work)

    def can_take_up(self, task: Record) -> bool:
        return task.stored().status == "running" and task.worker_start.get() is not None and not task.end.exists()

    def submit(self, name: str, task: Record, life_lock: int) -> None:
        super().submit(name, task, life_lock)
        self._queued[name] = task.stored().provider

    def poll(self) -> dict[str, Record]:
        ended = super().poll()
        for name in list(self._queued):
            if name in ended or self.working[name].worker_start.exists():
                del self._queued[name]
        return ended
