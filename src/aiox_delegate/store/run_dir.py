"""RUN_DIR: logs and copies for people and scripts. Nothing is read back from it to judge a run."""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from msgspec import Struct

from aiox_delegate.model.change import Trees
from aiox_delegate.model.job import Job, Turn, prompt_of
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import RedactedLog, Redactor, redacting
from aiox_delegate.system.files import moment, now, replacing, write_atomic
from aiox_delegate.system.git import patch
from aiox_delegate.system.git.checkout import Checkout


class WrittenPatch(Struct, frozen=True):
    path: Path
    counts: patch.Counts
    hiding: set[str]  # The paths in whose part of the patch something was hidden.


def prepare(folder: Path) -> None:
    """Makes a run directory that git does not see. The folder above is hidden too, if it is ours alone."""
    if not folder.parent.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        _hide(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (folder / ".gitignore").exists():
        _hide(folder)


def _hide(folder: Path) -> None:
    """The file is written in place, since git would see a partial file beside it."""
    try:
        (folder / ".gitignore").touch(0o600)
        (folder / ".gitignore").write_text("*\n")
    except OSError:  # The folder is removed, so that the next try starts over.
        (folder / ".gitignore").unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
        raise


def put(run: Run, name: str, content: bytes | str | IO[bytes]) -> Path:
    """A copy that cannot be written is no reason to lose the run or its review."""
    with suppress(OSError):
        prepare(run.run_dir)
        if isinstance(content, bytes | str):
            write_atomic(run.run_dir / name, content, 0o600)
        else:
            with replacing(run.run_dir / name, 0o600) as copy:
                content.seek(0)
                shutil.copyfileobj(content, copy)
    return run.run_dir / name


def put_patch(run: Run, name: str, redactor: Redactor, checkout: Checkout, old: Trees, new: Trees) -> WrittenPatch:
    """Writes the change as a patch, with its secrets hidden."""
    with tempfile.TemporaryFile() as whole, tempfile.TemporaryFile() as redacted:
        counts = patch.write(checkout, old, new, whole)
        hiding = redactor.copy_patch(checkout, checkout.diff(old, new), whole, redacted)
        return WrittenPatch(put(run, name, redacted), counts, hiding)


def publish(record: Record, run: Run, job: Job, turn: Turn) -> None:
    options = job.options
    metadata = {
        "provider": run.provider,
        "slug": run.slug,
        "created_at": moment(run.created_ns),
        "workdir": run.workdir,
        "sandbox": job.sandbox,
        "enforced": run.enforced,
        "model": job.model,
        "profile": options.profile,
        "foreground": options.foreground,
        "allow_dirty": options.allow_dirty,
        "skip_git_check": options.skip_git_check,
        "force": options.force,
        "mode": job.mode,
        "prompt_source": options.prompt_file or ("inline" if job.prompt else run.story),
        "story": run.story,
        "story_id": job.task.id,
        "attempt": run.attempt,
        "run_dir": run.run_dir,
        "prompt": run.run_dir / "prompt.md",
        "output": run.output,
        "log": run.log,
        "command": turn.argv[0],
        "args": turn.argv[1:],
        "pid": run.pid,
        "records": record.store.home,
    }
    put(run, "prompt.md", prompt_of(job, turn))
    put(run, "command.txt", shlex.join(turn.argv) + "\n")
    put(run, "metadata.json", json.dumps(metadata, indent=2, default=os.fspath) + "\n")


def publish_batch(record: Record, run: Run) -> None:
    metadata = {"slug": run.slug, "run_dir": run.run_dir, "log": run.log, "pid": run.pid, "records": record.store.home}
    put(run, "metadata.json", json.dumps(metadata, indent=2, default=os.fspath) + "\n")


@contextmanager
def log_file(record: Record, run: Run, name: str) -> Iterator[tuple[Path, RedactedLog]]:
    """A log for a process's output. Secrets are hidden before they are written."""
    with _appending(record, run, name) as (path, file), redacting(file, Redactor.of(record)) as log:
        yield path, log


def note_decision(record: Record, run: Run, text: str, name: str = "decisions.log") -> None:
    with suppress(OSError), _appending(record, run, name) as (_, file):
        file.write(f"{now()} {text}\n".encode(errors="backslashreplace"))


@contextmanager
def _appending(record: Record, run: Run, name: str) -> Iterator[tuple[Path, IO[bytes]]]:
    """The file goes into the record if RUN_DIR cannot take it, and comes back if `git clean` removes it meanwhile."""
    path = run.run_dir / name
    try:
        prepare(run.run_dir)
        file = _open_private(path)
    except OSError:
        path = record.folder / name
        file = _open_private(path)
    with file:
        yield path, file
        if not path.exists():
            put(run, name, file)


def _open_private(path: Path) -> IO[bytes]:
    path.parent.mkdir(0o700, exist_ok=True)
    return open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o600))
