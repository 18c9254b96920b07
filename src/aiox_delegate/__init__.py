"""Hand a task to a coding-agent CLI and keep authority over the result.

This is the Python API, which the commands and the MCP server call too. Expected failures raise `AioxError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiox_delegate.api.cancel_run import cancel as cancel
    from aiox_delegate.api.iterate_run import iterate as iterate
    from aiox_delegate.api.launch_run import delegate as delegate
    from aiox_delegate.api.provider_stats import stats as stats
    from aiox_delegate.api.read_logs import logs as logs
    from aiox_delegate.api.review_branch import review_branch as review_branch
    from aiox_delegate.api.run_status import status as status
    from aiox_delegate.api.show_change import diff as diff
    from aiox_delegate.api.verbs import review as review
    from aiox_delegate.api.write_reports import as_markdown as as_markdown
    from aiox_delegate.api.write_reports import as_sarif as as_sarif
    from aiox_delegate.api.write_reports import write_html as write_html
    from aiox_delegate.attempt.amend_contract import Amendment as Amendment
    from aiox_delegate.attempt.follow_run import find as find
    from aiox_delegate.attempt.follow_run import wait as wait
    from aiox_delegate.attempt.follow_run import wait_all as wait_all
    from aiox_delegate.attempt.follow_run import wait_any as wait_any
    from aiox_delegate.attempt.reserve_run import Launched as Launched
    from aiox_delegate.batch.plan_batch import plan_batch as plan_batch
    from aiox_delegate.batch.start_batch import start_batch as start_batch
    from aiox_delegate.decide.accept import accept as accept
    from aiox_delegate.decide.reject import reject as reject
    from aiox_delegate.decide.restore import Restored as Restored
    from aiox_delegate.decide.restore import restore as restore
    from aiox_delegate.model.errors import AioxError as AioxError
    from aiox_delegate.model.job import Options as Options
    from aiox_delegate.model.run import Run as Run
    from aiox_delegate.verdict.assess import Ruling as Ruling
    from aiox_delegate.verdict.review_run import Reviewed as Reviewed

# Each name's module is loaded on first use, so that `status` does not pay for the rest.
_MODULES = {
    "AioxError": "model.errors",
    "Amendment": "attempt.amend_contract",
    "Launched": "attempt.reserve_run",
    "Options": "model.job",
    "Restored": "decide.restore",
    "Reviewed": "verdict.review_run",
    "Ruling": "verdict.assess",
    "Run": "model.run",
    "accept": "decide.accept",
    "as_markdown": "api.write_reports",
    "as_sarif": "api.write_reports",
    "cancel": "api.cancel_run",
    "delegate": "api.launch_run",
    "diff": "api.show_change",
    "find": "attempt.follow_run",
    "iterate": "api.iterate_run",
    "logs": "api.read_logs",
    "plan_batch": "batch.plan_batch",
    "reject": "decide.reject",
    "restore": "decide.restore",
    "review": "api.verbs",
    "review_branch": "api.review_branch",
    "start_batch": "batch.start_batch",
    "stats": "api.provider_stats",
    "status": "api.run_status",
    "wait": "attempt.follow_run",
    "wait_all": "attempt.follow_run",
    "wait_any": "attempt.follow_run",
    "write_html": "api.write_reports",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__} has no attribute {name}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
