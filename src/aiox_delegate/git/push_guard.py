"""Git settings, passed in the environment, that turn away a push to the repository's own remotes."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.model.change import RepoState

_NOWHERE = "aiox-delegate-forbids-pushing://"
_VARIABLE = "GIT_CONFIG_PARAMETERS"
_HOSTED = r"(?:\w+://)?(?:[^@/]*@)?([^:/]+)(?::\d+)?[:/]/?(.+)"  # It captures the host and the path.


def environment(states: dict[str, RepoState], root: Path, workdir: Path) -> dict[str, str]:
    """Other repositories, such as those that a test suite makes, can still be pushed to."""
    settings: list[tuple[str, str]] = []
    for prefix, state in states.items():
        settings += _settings(state, root / prefix, workdir)
    if not settings:
        return {}
    words = [f"{_quoted(key)}={_quoted(value)}" for key, value in settings]
    return {_VARIABLE: " ".join(filter(None, [os.environ.get(_VARIABLE), *words]))}


def _settings(state: RepoState, root: Path, workdir: Path) -> Iterator[tuple[str, str]]:
    has_rewrites = any(fact.endswith(".pushinsteadof") for fact in state.facts)
    for fact, values in state.facts.items():
        remote, _, field = fact.removeprefix("config local ").rpartition(".")
        if not fact.startswith("config local remote.") or field not in ("url", "pushurl"):
            continue
        spellings = []
        for url in filter(None, json.loads(values)):
            spellings += _spellings(url, root, workdir)
        # Git skips `pushInsteadOf` for a remote that has a push URL of its own.
        rules = ["pushInsteadOf", "insteadOf"] if field == "pushurl" else ["pushInsteadOf"]
        for rule in rules:
            yield from ((f"url.{_NOWHERE}.{rule}", spelling) for spelling in dict.fromkeys(spellings))
        if has_rewrites:
            # A rule of the user's could win over ours. This setting holds in any repository with such a remote.
            yield f"{remote}.pushurl", _NOWHERE


def _spellings(url: str, root: Path, workdir: Path) -> list[str]:
    """The starts of the ways to name a remote."""
    path = (root / url.removeprefix("file://")).resolve()
    hosted = re.fullmatch(_HOSTED, url)
    forms = [url]
    if path.is_dir():
        forms += [str(path), f"file://{path}"]
        for base in (root, workdir):
            relative = os.path.relpath(path, base)
            forms += [relative, f"./{relative}", f"{base}/{relative}"]
    elif hosted:
        host, name = hosted.groups()
        forms += [f"https://{host}/{name}", f"ssh://git@{host}/{name}", f"git@{host}:{name}"]
    stems = [re.sub(r"(?<!/)\.git\Z", "", form.rstrip("/")) for form in forms]
    return [url, *stems]


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''").replace("!", "'\\!'") + "'"
