"""Finding the virtual environment that a tool keeps for a project outside the project's folder."""

import base64
import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def keyed_by(project: Path, variables: Mapping[str, str]) -> Path | None:
    """Poetry and Pipenv name a project's environment after its path, and use an active one in its place."""
    home = Path.home()
    digest = base64.urlsafe_b64encode(hashlib.sha256(bytes(project)).digest()).decode()[:8]
    caches = (os.environ.get("XDG_CACHE_HOME") or home / ".cache", home / "Library/Caches")
    folders = [variables.get("POETRY_VIRTUALENVS_PATH"), *(f"{cache}/pypoetry/virtualenvs" for cache in caches)]
    found = [each for folder in folders if folder for each in Path(folder).glob(f"*-{digest}-py*")]
    for note in Path(variables.get("WORKON_HOME") or home / ".local/share/virtualenvs").glob("*/.project"):
        with suppress(OSError):
            if note.read_bytes().strip() == bytes(project):
                found.append(note.parent)
    return max(found, key=os.path.getmtime, default=None)
