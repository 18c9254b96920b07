"""An engine gets a batch's tasks done: on this machine, or on workers. It has `submit`, `poll` and `cancel`."""

from aiox_delegate.batch.engines.local import LocalEngine


def engine_for(uses_workers: bool) -> LocalEngine:
    if not uses_workers:
        return LocalEngine()
    from aiox_delegate.batch.engines.temporal import TemporalEngine  # The SDK is an extra, and slow to import.

    return TemporalEngine()
