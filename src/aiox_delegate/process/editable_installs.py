"""Keeping an editable install of the user's checkout from standing in for a worktree's code."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path


def redirection(environment: Mapping[str, str], checkout: Path, copy: Path) -> dict[str, str]:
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
