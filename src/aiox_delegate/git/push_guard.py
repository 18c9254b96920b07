"""Git settings, passed in the environment, that turn away a push to the repository's own remotes."""

import json
import os
import re
from pathlib import Path

from aiox_delegate.model.change import RepoState

_NOWHERE = "aiox-delegate-forbids-pushing://"
_VARIABLE = "GIT_CONFIG_PARAMETERS"


def environment(states: dict[str, RepoState], root: Path, workdir: Path) -> dict[str, str]:
    """Other repositories, such as those that a test suite makes, can still be pushed to."""
    settings = []
    for prefix, state in states.items():
        has_rewrites = any(fact.endswith(".pushinsteadof") for fact in state.facts)
        for fact, values in state.facts.items():
            remote, _, field = fact.removeprefix("config local ").rpartition(".")
            if fact.startswith("config local remote.") and field in ("url", "pushurl"):
                # Git skips `pushInsteadOf` for a remote that has a push URL of its own.
                rules = ["pushInsteadOf", "insteadOf"] if field == "pushurl" else ["pushInsteadOf"]
                urls = [form for url in json.loads(values) if url for form in _spellings(url, root / prefix, workdir)]
                settings += [(f"url.{_NOWHERE}.{rule}", url) for rule in rules for url in dict.fromkeys(urls)]
                if has_rewrites:  # One of the user's could win. This holds in any repository with such a remote.
                    settings.append((f"{remote}.pushurl", _NOWHERE))
    words = [f"{_quoted(key)}={_quoted(value)}" for key, value in settings]
    return {_VARIABLE: " ".join(filter(None, [os.environ.get(_VARIABLE), *words]))} if words else {}


def _spellings(url: str, root: Path, workdir: Path) -> list[str]:
    """The starts of the ways to name a remote."""
    path = (root / url.removeprefix("file://")).resolve()
    if path.is_dir():
        relative = {base: os.path.relpath(path, base) for base in (root, workdir)}
        forms = [str(path), f"file://{path}", *relative.values()]
        forms += [f"{start}/{name}" for base, name in relative.items() for start in (".", base)]
    elif hosted := re.fullmatch(r"(?:\w+://)?(?:[^@/]*@)?([^:/]+)(?::\d+)?[:/]/?(.+)", url):
        host, name = hosted.groups()
        forms = [f"https://{host}/{name}", f"ssh://git@{host}/{name}", f"git@{host}:{name}"]
    else:
        forms = []
    return [url, *(re.sub(r"(?<!/)\.git\Z", "", form.rstrip("/")) for form in (url, *forms))]


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''").replace("!", "'\\!'") + "'"
