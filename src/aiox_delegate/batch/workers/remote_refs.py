"""The git remote that a coordinator and its workers share, and the refs that parcels have there."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from aiox_delegate.git.runner import Git
from aiox_delegate.model.errors import InputError, RepositoryError, choose_from
from aiox_delegate.model.run import ref_folder
from aiox_delegate.process.atomic_files import until
from aiox_delegate.text import find_secrets

T = TypeVar("T")
PREFIX = "refs/aiox-workers/"
LONGEST_OUTAGE_SECONDS = 3600
_START = re.compile(rf"{PREFIX}[\w+-][\w.+-]{{0,150}}/[0-9a-f]{{16}}-\d{{1,4}}/", re.ASCII)
_TRANSFER_SECONDS = 1800
_LONGEST_PAUSE_SECONDS = 15
_REFS_PER_PUSH = 500


class RemoteError(RepositoryError):
    """The remote did not answer, or refused."""


def batch_folder(batch: str) -> str:
    return PREFIX + ref_folder(batch).split("/")[2] + "/"


def start_folder(batch: str, token: str, number: int) -> str:
    """Each start of an attempt has refs of its own, so that a worker which wakes up late overwrites nothing."""
    return f"{batch_folder(batch)}{token}-{number}/"


def caller_of(folder: str) -> str:
    """The token of the run that a start belongs to."""
    return folder.split("/")[-2].partition("-")[0]


def is_start_folder(text: str) -> bool:
    return bool(_START.fullmatch(text))


def project_id(git: Git) -> str:
    """All clones of a repository share its first commit, whatever they call its remote."""
    if git.text("rev-parse", "--is-shallow-repository") == "true":
        raise RepositoryError("workers need a clone with its whole history", "run `git fetch --unshallow`")
    if git.resolve("HEAD") is None:
        raise RepositoryError("workers need a repository with a commit", "commit, and push to the remote")
    return git.text("rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")[:16]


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
        names = self._git.text("remote").split()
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
