"""The user's `on_done` command, which is told once that a run or a batch has ended. It runs only the user's files."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiox_delegate.model.config import Config
from aiox_delegate.model.errors import AioxError, PolicyError, described
from aiox_delegate.model.run import Run
from aiox_delegate.run.follow_run import redirection_lock
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.files import is_locked
from aiox_delegate.system.git import user_index
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git, clean_environment
from aiox_delegate.tree import file_stats, worktree

_LOG = "on_done.log"
_MOST_SECONDS = 300
_MOST_LOG_BYTES = 1_000_000
_PROJECT_RUNNERS = "npm npx pnpm yarn bun bunx node make just task uv poetry pipenv bundle rake composer go".split()
_COMMAND_LINE = "from aiox_delegate.cli.main import delegate; delegate()"


def announce_end(record: Record, config: Config, project: str = ".") -> None:
    """For a supervisor that has let go of its life lock. `project` is the configuration's folder, from the root."""
    command = config.external_executors.on_done
    if not command:
        return
    run = record.stored()
    if run.batch or run.rank or is_locked(redirection_lock(record)):
        return
    record.on_done_error.discard()  # A batch may end more than once.
    try:
        with _safe_folder(record, run, command, project) as folder:
            _run(record, run, command, folder)
    except (AioxError, OSError, ValueError, subprocess.SubprocessError) as error:
        problem = _in_words(error)
        run_dir.note_decision(record, run, f"on_done failed: {problem}", _LOG)
        record.on_done_error.write(Redactor.of(record).text(f"{problem}; see {run.run_dir / _LOG}"))


def _in_words(error: Exception) -> str:
    if isinstance(error, subprocess.CalledProcessError):
        return f"it exited with {error.returncode}"
    if isinstance(error, subprocess.TimeoutExpired):
        return f"it was not done after {_MOST_SECONDS} s"
    return described(error)


def _run(record: Record, run: Run, command: str, folder: Path) -> None:
    variables = {"AIOX_RUN_DIR": str(run.run_dir), "AIOX_CHECKOUT": str(run.checkout), "PWD": str(folder)}
    with tempfile.TemporaryFile() as output, run_dir.log_file(record, run, _LOG) as (_, log):
        try:
            subprocess.run(
                ["sh", "-c", command],
                cwd=folder,
                env=clean_environment() | variables,
                input=_status(run),
                stdout=output,
                stderr=subprocess.STDOUT,
                timeout=_MOST_SECONDS,
                check=True,
            )
        finally:
            output.seek(0)
            log.write(output.read(_MOST_LOG_BYTES))


def _status(run: Run) -> bytes:
    """The command itself is asked, so that the two can never differ."""
    argv = [sys.executable, "-P", "-c", _COMMAND_LINE, "status", run.name, "--json"]
    return subprocess.run(argv, cwd=run.checkout, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout


@contextmanager
def _safe_folder(record: Record, run: Run, command: str, project: str) -> Iterator[Path]:
    """The project's folder. If the executor worked there, a copy of it as it was at launch.

    A list of changed files would not do, since a script may load any other.
    """
    if not run.works_in_checkout:
        yield run.checkout / project
        return
    with tempfile.TemporaryDirectory(prefix="aiox-on-done-") as temporary:
        copy = Path(temporary)
        if baseline := record.baseline.get():
            checkout = Checkout.of(run.root, baseline.layers)
            nothing = {prefix: git.empty_tree() for prefix, git in checkout.gits.items()}
            entries = {delta.path: delta.new for delta in checkout.diff(nothing, baseline.trees)}
            checkout.write_out(entries, baseline.trees, copy)
        (copy / project).mkdir(parents=True, exist_ok=True)
        launched_ns = record.attempts()[0].stored().created_ns
        _add_named_files(run, command, project, copy, launched_ns)
        if baseline and _may_need_packages(command, copy / project):
            _add_packages(run, copy, launched_ns)
        yield copy / project


def _words(command: str) -> list[str]:
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    return list(words)


def _may_need_packages(command: str, folder: Path) -> bool:
    """Copying them takes a while, for which a plain `curl` or `notify-send` should not wait."""
    return any(
        word in _PROJECT_RUNNERS or (word[:1] != "/" and os.path.isfile(folder / word)) for word in _words(command)
    )


def _add_packages(run: Run, copy: Path, launched_ns: int) -> None:
    """Copies the installed packages, but for each file that was written since the launch."""
    listed = user_index.status(Git.of_checkout(run.checkout), untracked="normal", ignored=True)
    for folder in worktree.dependencies(run.checkout, listed):
        if not (run.checkout / folder).is_symlink():
            worktree.remove_tree(copy / folder)  # It may hold a file that the command names.
            worktree.copy_in(run.checkout, copy, [folder])
            for path, stat in file_stats.scan(run.checkout / folder, copy, None).items():
                if stat[file_stats.CTIME] >= launched_ns:
                    (copy / folder / path).unlink(missing_ok=True)


def _add_named_files(run: Run, command: str, project: str, copy: Path, launched_ns: int) -> None:
    """Git holds no ignored file, so the project's `.env` and what the command names are copied if they are as old."""
    for word in (*_words(command), ".env"):
        path = Path(os.path.normpath(run.checkout / project / word.replace("$AIOX_CHECKOUT", str(run.checkout))))
        if not (path.is_relative_to(run.checkout) and os.path.isfile(path)):
            continue
        is_untouched = max(path.stat().st_ctime_ns, path.lstat().st_ctime_ns) < launched_ns
        if word.startswith(("/", "$")) and not is_untouched:
            problem = f"{word} was changed during the run, so on_done does not run it"
            raise PolicyError(problem, "name it by a relative path in on_done")
        target = copy / path.relative_to(run.checkout)
        if is_untouched and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
