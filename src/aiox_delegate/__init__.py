"""Hand a task to a coding-agent CLI and keep authority over the result.

This is the Python API, which the commands and the MCP server call too. Expected failures raise `AioxError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiox_delegate.model.errors import AioxError as AioxError
    from aiox_delegate.model.job import Options as Options
    from aiox_delegate.model.run import Run as Run
    from aiox_delegate.workflows.accept import accept as accept
    from aiox_delegate.workflows.batch import plan_batch as plan_batch
    from aiox_delegate.workflows.batch import start_batch as start_batch
    from aiox_delegate.workflows.iterate import iterate as iterate
    from aiox_delegate.workflows.launch import Launched as Launched
    from aiox_delegate.workflows.launch import delegate as delegate
    from aiox_delegate.workflows.logs import logs as logs
    from aiox_delegate.workflows.reject import reject as reject
    from aiox_delegate.workflows.review import Reviewed as Reviewed
    from aiox_delegate.workflows.review import Ruling as Ruling
    from aiox_delegate.workflows.review import review as review
    from aiox_delegate.workflows.runs import cancel as cancel
    from aiox_delegate.workflows.runs import find as find
    from aiox_delegate.workflows.runs import wait as wait
    from aiox_delegate.workflows.showing import diff as diff

# Loaded on first use, so that `status` does not pay for the rest.
_MODULES = {
    "model.errors": ("AioxError",),
    "model.job": ("Options",),
    "model.run": ("Run",),
    "workflows.accept": ("accept",),
    "workflows.batch": ("plan_batch", "start_batch"),
    "workflows.iterate": ("iterate",),
    "workflows.launch": ("Launched", "delegate"),
    "workflows.logs": ("logs",),
    "workflows.reject": ("reject",),
    "workflows.review": ("Reviewed", "Ruling", "review"),
    "workflows.runs": ("cancel", "find", "wait"),
    "workflows.showing": ("diff",),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__} has no attribute {name}")
