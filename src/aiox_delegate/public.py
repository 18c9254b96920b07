"""The names that `import aiox_delegate` offers."""

from aiox_delegate.api.accept import accept
from aiox_delegate.api.continue_run import cancel, iterate
from aiox_delegate.api.launch_run import delegate
from aiox_delegate.api.read_logs import logs
from aiox_delegate.api.reject_run import reject
from aiox_delegate.api.restore import Restored, restore
from aiox_delegate.api.review_branch import review_branch
from aiox_delegate.api.reviews import review, stored_review
from aiox_delegate.api.run_stats import stats
from aiox_delegate.api.run_status import status
from aiox_delegate.api.show_change import as_markdown, as_sarif, diff, write_html
from aiox_delegate.batch.plan_batch import plan_batch
from aiox_delegate.batch.start_batch import start_batch
from aiox_delegate.model.errors import AioxError
from aiox_delegate.model.job import Launched, Options
from aiox_delegate.model.run import Run
from aiox_delegate.run.amend_contract import Amendment
from aiox_delegate.run.follow_run import find, wait, wait_all, wait_any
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
    "stored_review",
    "wait",
    "wait_all",
    "wait_any",
    "write_html",
]
