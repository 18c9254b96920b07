"""The git remote that a coordinator and its workers share, and the refs that messages have there."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import TypeVar

from msgspec.structs import replace

from aiox_delegate.model import scope
from aiox_delegate.model.errors import InputError, PolicyError, RepositoryError, choose_from, some
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import ref_folder
from aiox_delegate.providers.spending import Account
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets import find_secrets
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.files import until
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import protected_files, worktree

T = TypeVar("T")
PREFIX = "refs/aiox-workers/"
LONGEST_OUTAGE_SECONDS = 3600
_START = re.compile(rf"{PREFIX}[\w+-][\w.+-]{{0,150}}/[0-9a-f]{{16}}-\d{{1,4}}/", re.ASCII)
_TRANSFER_SECONDS = 1800
_LONGEST_PAUSE_SECONDS = 15
_REFS_PER_PUSH = 500

_PATIENCE_SECONDS = 30


class RemoteError(RepositoryError):
    """The remote did not answer, or refused."""


def _batch_folder(batch: str) -> str:
    return PREFIX + ref_folder(batch).split("/")[2] + "/"


def start_folder(batch: str, token: str, number: int) -> str:
    """Each start of an attempt has refs of its own, so that a worker which wakes up late overwrites nothing."""
    return f"{_batch_folder(batch)}{token}-{number}/"


def caller_of(folder: str) -> str:
    """The token of the run that a start belongs to."""
    return folder.split("/")[-2].partition("-")[0]


def is_start_folder(text: str) -> bool:
    return bool(_START.fullmatch(text))


def project_id(git: Git) -> str:
    """All clones of a repository share its first commit, whatever they call its remote."""
    if git.porcelain.is_shallow():
        raise RepositoryError("workers need a clone with its whole history", "run `git fetch --unshallow`")
    if git.resolve("HEAD") is None:
        raise RepositoryError("workers need a repository with a commit", "commit, and push to the remote")
    return git.porcelain.first_commit()[:16]


def unserved(provider: str, sandbox: str) -> str:
    return f"no worker serves {provider} at the sandbox level {sandbox} for this repository"


def after(seconds: float) -> Callable[[], bool]:
    """A condition that comes true once this time has passed."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


class Remote:
    def __init__(self, git: Git, name: str, gives_up: Callable[[], bool] = lambda: False) -> None:
        """Once `gives_up` is true, a transfer is ended and not tried again."""
        self._git, self.name, self._gives_up = git, name, gives_up

    def require_known(self) -> None:
        names = self._git.porcelain.remotes()
        if self.name not in names:
            hint = choose_from(self.name, names) if names else "add one with `git remote add NAME URL`"
            raise InputError(f"--remote {self.name}: this clone has no such remote", hint)

    def push(self, ref: str, commit: str) -> None:
        self._push([f"+{commit}:{ref}"])

    def delete(self, refs: Sequence[str]) -> None:
        for start in range(0, len(refs), _REFS_PER_PUSH):
            self._push([f":{ref}" for ref in refs[start : start + _REFS_PER_PUSH]])

    def existing(self, *patterns: str) -> list[str]:
        listed = self._transfer("ls-remote", "--refs", "--", self.name, *patterns)
        return [line.partition("\t")[2] for line in listed.splitlines()]

    def fetch(self, ref: str, local_ref: str) -> str | None:
        """Gives the commit, or None if the remote has no such ref."""
        plain = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
        try:
            self._transfer("fetch", *plain, "--no-prune", "--refmap=", "--", self.name, f"+{ref}:{local_ref}")
        except RemoteError:
            if self.existing(ref):
                raise
            return None
        return self._git.resolve(f"{local_ref}^{{commit}}")

    def patiently(self, transfer: Callable[[], T], on_outage: Callable[[str], None] = lambda _: None) -> T:
        """Tries again for as long as an outage may last, since work that is done must not be lost to one."""
        began, pause = time.monotonic(), 0.5
        while True:
            try:
                return transfer()
            except RemoteError as error:
                if pause == 1:  # One failure alone is often only a race with another transfer.
                    on_outage(error.message)
                if time.monotonic() - began > LONGEST_OUTAGE_SECONDS or until(self._gives_up, pause):
                    raise
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _push(self, refspecs: Sequence[str]) -> None:
        plain = ("--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        self._transfer("push", *plain, "--", self.name, *refspecs)

    def _transfer(self, *arguments: str) -> str:
        # A remote that is set up as a mirror would be sent every ref, with the uncommitted work that ours may hold.
        settings = [f"remote.{self.name}.mirror=false"]
        process = self._git.spawn(arguments, subprocess.DEVNULL, subprocess.PIPE, settings=settings)
        deadline = time.monotonic() + _TRANSFER_SECONDS
        while True:
            try:
                output, errors = process.communicate(timeout=0.5)
                break
            except subprocess.TimeoutExpired:
                if self._gives_up() or time.monotonic() > deadline:
                    process.kill()
                    process.wait()
                    raise self._failure("it did not answer") from None
        if process.returncode:
            raise self._failure(" ".join(errors.decode(errors="replace").split())[:400])
        return os.fsdecode(output)

    def _failure(self, said: str) -> RemoteError:
        hint = f"check that this machine can fetch from and push to `{self.name}`, also under {PREFIX}"
        return RemoteError(f"the remote {self.name} cannot be used: {find_secrets.redact(said)}", hint)


def send_base(batch: Record, git: Git, base: str, job: Job) -> None:
    """This also shows, before any task starts, that the remote takes our refs."""
    assert job.options.remote
    if worktree.holds_uncommitted_work(git, base):
        _require_fit_to_leave(git, base, job)
    known = batch.remotes.get() or []
    batch.remotes.write(list(dict.fromkeys([*known, job.options.remote])))
    Remote(git, job.options.remote).push(_batch_folder(batch.name) + "base", base)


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
        if protected_files.is_protected(path, patterns, ()) or any(Redactor().secrets_in_file(content or b"")):
            private.append(path)
    if private:
        problem = f"--allow-dirty would push a protected file or a secret to {remote}: {some(private)}"
        raise PolicyError(problem, "add it to .gitignore or move it away, or leave --allow-dirty out")


def withdraw(task: Record) -> None:
    """For a task whose supervisor is gone. Its worker notices that the order is missing, and ends the executor."""
    start = task.worker_start.get()
    if start is None or start.worker is None:
        return
    run, job = task.stored(), task.job.read()
    Account(task).presume(job.caps)  # Only the answer would have told what the worker spent.
    remote = Remote(Git.discover(run.checkout), job.options.remote or "", after(_PATIENCE_SECONDS))
    with suppress(RemoteError):
        remote.delete([start_folder(run.batch or "", run.token, start.number) + "order"])
        task.worker_start.write(replace(start, worker=None))


def remove_refs(batch: Record) -> None:
    """For a decided batch. This clone keeps its own copy of all work that the batch has received."""
    git = Git.discover(batch.stored().checkout)  # A relative URL starts from there.
    folder = _batch_folder(batch.name)
    for name in batch.remotes.read():
        remote = Remote(git, name, after(10 * _PATIENCE_SECONDS))
        if name in git.porcelain.remotes():
            remote.delete([ref for ref in remote.existing(f"{folder}*") if ref.startswith(folder)])
    batch.remotes.discard()


def require_sdk() -> None:
    """Temporal's SDK is an extra, so every path to it passes here first."""
    if find_spec("temporalio") is None:
        problem = "workers need the `temporal` extra, which is not installed"
        raise InputError(problem, "install it: pip install 'aiox-delegate[temporal]'")
