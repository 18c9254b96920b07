"""The names that `import aiox_delegate` offers."""

from aiox_delegate.api.cancel_run import cancel
from aiox_delegate.api.iterate_run import iterate
from aiox_delegate.api.launch_run import delegate
from aiox_delegate.api.provider_stats import stats
from aiox_delegate.api.read_logs import logs
from aiox_delegate.api.review_branch import review_branch
from aiox_delegate.api.run_status import status
from aiox_delegate.api.show_change import diff
from aiox_delegate.api.verbs import review
from aiox_delegate.api.write_reports import as_markdown, as_sarif, write_html
from aiox_delegate.attempt.amend_contract import Amendment
from aiox_delegate.attempt.follow_run import find, wait, wait_all, wait_any
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.batch.plan_batch import plan_batch
from aiox_delegate.batch.start_batch import start_batch
from aiox_delegate.decide.accept import accept
from aiox_delegate.decide.reject import reject
from aiox_delegate.decide.restore import Restored, restore
from aiox_delegate.model.errors import AioxError
from aiox_delegate.model.job import Options
from aiox_delegate.model.run import Run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.review_run import Reviewed

__all__ = [
    "AioxError",
    "Amendment",
    "Launched",
    "Options",
    "Restored",
    "Reviewed",
    "Ruling",
    "Run",
    "accept",
    "as_markdown",
    "as_sarif",
    "cancel",
    "delegate",
    "diff",
    "find",
    "iterate",
    "logs",
    "plan_batch",
    "reject",
    "restore",
    "review",
    "review_branch",
    "start_batch",
    "stats",
    "status",
    "wait",
    "wait_all",
    "wait_any",
    "write_html",
]
