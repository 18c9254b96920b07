"""Git settings, passed in the environment, that turn away a push to the repository's own remotes."""

import json
import os
from pathlib import Path

from aiox_delegate.model.change import RepoState

_NOWHERE = "aiox-delegate-forbids-pushing://"
_VARIABLE = "GIT_CONFIG_PARAMETERS"


def environment(states: dict[str, RepoState], root: Path, workdir: Path) -> dict[str, str]:
    """Other repositories, such as those that a test suite makes, can still be pushed to."""
    settings = []
    for prefix, state in states.items():
        for fact, values in state.facts.items():
            remote, _, field = fact.removeprefix("config local ").rpartition(".")
            if fact.startswith("config local remote.") and field in ("url", "pushurl"):
                # Git skips `pushInsteadOf` for a remote that has a push URL of its own.
                rules = ["pushInsteadOf", "insteadOf"] if field == "pushurl" else ["pushInsteadOf"]
                urls = [form for url in json.loads(values) if url for form in _spellings(url, root / prefix, workdir)]
                settings += [(f"url.{_NOWHERE}.{rule}", url) for rule in rules for url in dict.fromkeys(urls)]
                settings.append((f"{remote}.pushurl", _NOWHERE))  # Wins over a rewrite rule of the user's.
    words = [f"{_quoted(key)}={_quoted(value)}" for key, value in settings]
    return {_VARIABLE: " ".join(filter(None, [os.environ.get(_VARIABLE), *words]))} if words else {}


def _spellings(url: str, root: Path, workdir: Path) -> list[str]:
    path = (root / url.removeprefix("file://")).resolve()
    if not path.is_dir():
        return [url, url.removesuffix("/").removesuffix(".git")]
    return [url, str(path), f"file://{path}", os.path.relpath(path, root), os.path.relpath(path, workdir)]


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''").replace("!", "'\\!'") + "'"
