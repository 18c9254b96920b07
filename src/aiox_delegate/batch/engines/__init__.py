"""An engine gets a batch's tasks done: on this machine, or on workers."""

from aiox_delegate.batch.engines.local import LocalEngine
from aiox_delegate.merging.batch_branch import Batch


def engine_for(batch: Batch) -> LocalEngine:
    return LocalEngine()
