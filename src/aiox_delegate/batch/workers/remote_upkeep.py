"""What a coordinator does on the remote apart from orders and answers: it sends the base, withdraws and clears up."""

from contextlib import suppress

from msgspec.structs import replace

from aiox_delegate.batch.workers import remote_refs
from aiox_delegate.batch.workers.parcels import START, Start
from aiox_delegate.batch.workers.remote_refs import Remote, RemoteError
from aiox_delegate.calls.spending import Account
from aiox_delegate.changes import protected_paths
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.merging import batch_branch
from aiox_delegate.model import scope
from aiox_delegate.model.errors import PolicyError, some
from aiox_delegate.model.job import Job
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor

REMOTES = "remotes"  # In a batch's record: the remotes on which it still has refs.
_PATIENCE_SECONDS = 30


def send_base(batch: Record, git: Git, base: str, job: Job) -> None:
    """This also shows, before any task starts, that the remote takes our refs."""
    assert job.options.remote
    if batch_branch.holds_uncommitted_work(git, base):
        _require_fit_to_leave(git, base, job)
    known = batch.get(REMOTES, list[str]) or []
    batch.write(REMOTES, list(dict.fromkeys([*known, job.options.remote])))
    Remote(git, job.options.remote).push(remote_refs.batch_folder(batch.name) + "base", base)


def _require_fit_to_leave(git: Git, base: str, job: Job) -> None:
    remote = job.options.remote
    if not job.options.allow_dirty:
        problem = f"this batch began with uncommitted work, which would be pushed to {remote}"
        raise PolicyError(problem, "pass --allow-dirty to send it")
    checkout = Checkout({"": git})
    committed = git.resolve(f"{base}^") or git.empty_tree()
    added = [(delta.path, delta.new) for delta in checkout.diff({"": committed}, {"": base}) if delta.new]
    patterns = scope.anchor(job.config.review.protected, job.project, forbidding=True)
    private = []
    for (path, _), content in zip(added, checkout.blobs(added), strict=True):
        if protected_paths.is_protected(path, patterns, ()) or any(Redactor().secrets_in_file(content or b"")):
            private.append(path)
    if private:
        problem = f"--allow-dirty would push a protected file or a secret to {remote}: {some(private)}"
        raise PolicyError(problem, "add it to .gitignore or move it away, or leave --allow-dirty out")


def withdraw(task: Record) -> None:
    """For a task whose supervisor is gone. Its worker notices that the order is missing, and ends the executor."""
    start = task.get(START, Start)
    if start is None or start.worker is None:
        return
    run, job = task.stored(), task.read("job", Job)
    Account(task).presume(job.caps)  # Only the answer would have told what the worker spent.
    remote = Remote(Git.discover(run.checkout), job.options.remote or "", remote_refs.after(_PATIENCE_SECONDS))
    with suppress(RemoteError):
        remote.delete([remote_refs.start_folder(run.batch or "", run.token, start.number) + "order"])
        task.write(START, replace(start, worker=None))


def remove_refs(batch: Record) -> None:
    """For a decided batch. This clone keeps its own copy of all work that the batch has received."""
    git = Git.discover(batch.stored().checkout)  # A relative URL starts from there.
    folder = remote_refs.batch_folder(batch.name)
    for name in batch.read(REMOTES, list[str]):
        remote = Remote(git, name, remote_refs.after(10 * _PATIENCE_SECONDS))
        if name in git.text("remote").split():
            remote.delete([ref for ref in remote.existing(f"{folder}*") if ref.startswith(folder)])
    batch.discard(REMOTES)
