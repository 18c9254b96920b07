"""Hand a task to a coding-agent CLI and keep authority over the result.

This is the Python API, which the commands and the MCP server call too. Expected failures raise `AioxError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiox_delegate.model.errors import AioxError as AioxError
    from aiox_delegate.model.job import Options as Options
    from aiox_delegate.model.run import Run as Run
    from aiox_delegate.workflows.attempts.iterate import iterate as iterate
    from aiox_delegate.workflows.batches.batch import plan_batch as plan_batch
    from aiox_delegate.workflows.batches.batch import start_batch as start_batch
    from aiox_delegate.workflows.decisions.accept import accept as accept
    from aiox_delegate.workflows.decisions.reject import reject as reject
    from aiox_delegate.workflows.launching.launch import Launched as Launched
    from aiox_delegate.workflows.launching.launch import delegate as delegate
    from aiox_delegate.workflows.logs import logs as logs
    from aiox_delegate.workflows.reviewing.review import Reviewed as Reviewed
    from aiox_delegate.workflows.reviewing.review import Ruling as Ruling
    from aiox_delegate.workflows.reviewing.review import review as review
    from aiox_delegate.workflows.reviewing.showing import diff as diff
    from aiox_delegate.workflows.runs import cancel as cancel
    from aiox_delegate.workflows.runs import find as find
    from aiox_delegate.workflows.runs import wait as wait

# Loaded on first use, so that `status` does not pay for the rest.
_MODULES = {
    "model.errors": ("AioxError",),
    "model.job": ("Options",),
    "model.run": ("Run",),
    "workflows.decisions.accept": ("accept",),
    "workflows.batches.batch": ("plan_batch", "start_batch"),
    "workflows.attempts.iterate": ("iterate",),
    "workflows.launching.launch": ("Launched", "delegate"),
    "workflows.logs": ("logs",),
    "workflows.decisions.reject": ("reject",),
    "workflows.reviewing.review": ("Reviewed", "Ruling", "review"),
    "workflows.runs": ("cancel", "find", "wait"),
    "workflows.reviewing.showing": ("diff",),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__} has no attribute {name}")
