"""The default engine: each task has a supervisor on this machine, which makes its attempts and merges nothing."""

from aiox_delegate.attempt import follow_run, supervisor
from aiox_delegate.attempt.detach import Work, detach
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.process import supervise_process
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record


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
        if not task.has("end"):
            run_dir.publish(task, task.stored(), task.read("job", Job), task.read("turn", Turn))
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
        supervise_process.reap_orphans()
        return ended

    def cancel(self, seconds: float) -> None:
        for task in self.working.values():
            follow_run.interrupt(task)
        for task in self.working.values():
            follow_run.wait(task, seconds)
