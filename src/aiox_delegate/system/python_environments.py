"""Python's virtual environments and editable installs, which are tied to a project's path."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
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


def editable_redirection(environment: Mapping[str, str], checkout: Path, copy: Path) -> dict[str, str]:
    """A PYTHONPATH under which the interpreters on PATH find `copy`'s packages before the checkout's."""
    prefixes = {Path(folder).parent for folder in environment.get("PATH", "").split(":") if os.path.isabs(folder)}
    prefixes |= {Path.home() / ".local", *(file.parent for file in checkout.glob("*/pyvenv.cfg"))}
    twins = []
    for site in sorted(site for prefix in prefixes for site in prefix.glob("lib/python*/*-packages")):
        twins += [str(copy / folder.relative_to(checkout)) for folder in _import_roots(site, checkout)]
    if not twins:
        return {}
    if inherited := environment.get("PYTHONPATH"):
        twins.append(inherited)
    return {"PYTHONPATH": ":".join(dict.fromkeys(twins))}


def _import_roots(site: Path, checkout: Path) -> Iterator[Path]:
    """A `.pth` file names folders to import from. An import hook names the packages themselves."""
    inside = re.escape(str(checkout)) + r"""(?:/[^'"\r\n]*)?(?=['"\r\n]|\Z)"""
    for file in (*site.glob("*.pth"), *site.glob("_*editable*.py")):
        with suppress(OSError):
            for path in map(Path, re.findall(inside, os.fsdecode(file.read_bytes()))):
                package = path.parent if path.name == "__init__.py" else path
                folder = path if file.suffix == ".pth" else package.parent
                if folder.is_relative_to(checkout):
                    yield folder
