"""The engine for workers. Each task still has a supervisor here, which has its attempts made on other machines."""

from aiox_delegate.batch.engines.local import LocalEngine
from aiox_delegate.batch.workers import remote_attempt
from aiox_delegate.batch.workers.parcels import START, Start
from aiox_delegate.store.records import Record

_FEWEST_QUEUED = 4


class TemporalEngine(LocalEngine):
    def __init__(self) -> None:
        super().__init__(remote_attempt.supervise)
        self._queued: dict[str, str] = {}  # The provider of each task that no worker has taken yet.

    def has_room(self, provider: str) -> bool:
        """One task is queued for each that is at work, so a batch grows to as many slots as the workers have."""
        at_work = len(self.working) - len(self._queued)
        return list(self._queued.values()).count(provider) < max(_FEWEST_QUEUED, at_work)

    def can_take_up(self, task: Record) -> bool:
        return task.stored().status == "running" and task.get(START, Start) is not None and not task.has("end")

    def submit(self, name: str, task: Record, life_lock: int) -> None:
        super().submit(name, task, life_lock)
        self._queued[name] = task.stored().provider

    def poll(self) -> dict[str, Record]:
        ended = super().poll()
        for name in list(self._queued):
            if name in ended or self.working[name].has(START):
                del self._queued[name]
        return ended
