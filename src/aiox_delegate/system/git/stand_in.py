"""A repository for a command to play with. It borrows a real one's objects, and nothing in it leads back."""

import os
import shutil
from pathlib import Path

from msgspec import Struct

from aiox_delegate.system.git.runner import Git, split


class History(Struct, frozen=True):
    """What a stand-in shows of the real repository: enough for `git describe` or `git diff origin/main`."""

    head: str | None
    branch: str | None
    refs: bytes
    shallow: bytes
    id_length: int


def read_history(git: Git, head: str | None, branch: str | None, id_length: int) -> History:
    refs = git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
    shallow = git.common_dir / "shallow"
    return History(head, branch, refs, shallow.read_bytes() if shallow.is_file() else b"", id_length)


def borrowed_folders(objects: Path) -> list[Path]:
    """The folders from which a repository itself borrows objects."""
    alternates = objects / "info/alternates"
    if not alternates.is_file():
        return []
    lines = os.fsdecode(alternates.read_bytes()).splitlines()
    return [(objects / line).resolve() for line in lines if line and not line.startswith("#")]


def remotes(git: Git) -> str:
    """The settings that say where remotes and submodules come from, as a configuration file has them."""
    return settings_text(git("config", "--local", "-z", "--get-regexp", r"^(remote|submodule)\..*\.url$", ok=(0, 1)))


def settings_text(listing: bytes) -> str:
    """Turns what `git config -z --get-regexp` lists into the text of a configuration file."""
    lines = []
    for entry in split(listing):
        name, _, value = entry.partition("\n")
        section, _, rest = name.partition(".")
        subsection, _, field = rest.rpartition(".")
        header = f"{section} {_quoted(subsection)}" if subsection else section
        lines.append(f"[{header}]\n{field} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def create(git_dir: Path, history: History, objects: Path, index: Path, settings: str = "") -> None:
    """`objects` is where the command will find the real objects. `git_dir` must not exist yet."""
    config = "[core]\nrepositoryformatversion = 1\nbare = false\n"
    if history.id_length == 64:
        config += "[extensions]\nobjectformat = sha256\n"
    files = {
        "config": os.fsencode(settings + config),
        "objects/info/alternates": os.fsencode(f"{_quoted(str(objects))}\n"),
        "packed-refs": history.refs,
    }
    if history.shallow:
        files["shallow"] = history.shallow
    if history.head and not history.branch:
        files["HEAD"] = f"{history.head}\n".encode()
    else:
        branch = history.branch or "refs/heads/main"
        files["HEAD"] = os.fsencode(f"ref: {branch}\n")
        if history.head:
            files[branch] = f"{history.head}\n".encode()
    for folder in ("refs", "hooks"):
        (git_dir / folder).mkdir(parents=True)
    for name, content in files.items():
        (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / name).write_bytes(content)
    if index.is_file():
        shutil.copy2(index, git_dir / "index")
