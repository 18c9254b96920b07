"""Making a check find the project's own tools and code, wherever its copy of the tree lies."""

import os
from collections.abc import Mapping
from pathlib import Path

from aiox_delegate.process import editable_installs, python_environments

_PATH_VARIABLES = ("PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH", "UV_PROJECT_ENVIRONMENT", "BUNDLE_GEMFILE")


def activated(variables: Mapping[str, str], source: Path, root: Path, folders: list[str]) -> dict[str, str]:
    """A plain `pytest` or `vitest` means the project's own, whether or not the caller has activated it.

    The tools are looked for in these folders of `source`, which the check sees at `root`.
    """
    environments, node_tools = [], []
    for folder in dict.fromkeys(folders):
        for name in (".venv", "venv"):
            if (source / folder / name / "pyvenv.cfg").exists():
                environments.append(f"{root / folder / name}/bin")
        if (source / folder / "node_modules").is_dir():
            node_tools.append(f"{root / folder}/node_modules/.bin")
    first = [] if "VIRTUAL_ENV" in variables else environments[:1]
    found = {"PATH": ":".join([*first, variables.get("PATH", os.defpath), *node_tools])}
    if environments:  # To uv a copied pyproject.toml has changed, and installing the project again needs the network.
        found["UV_NO_SYNC"] = "1"
    return found


def moved(
    variables: Mapping[str, str], checkout: Path, copy: Path, folder: str, *, keyed: bool = True
) -> dict[str, str]:
    """For a copy that cannot be mounted at the checkout's path: the variables that lead tools to it instead.

    With `keyed`, an environment that is named after the checkout's path is activated.
    """
    changed = {}
    for name in _PATH_VARIABLES:
        if name in variables:
            changed[name] = ":".join(_twin(part, checkout, copy) for part in variables[name].split(":"))
    needs_one = keyed and "VIRTUAL_ENV" not in variables
    environment = python_environments.keyed_by(checkout / folder, variables) if needs_one else None
    if environment and not (copy / folder / ".venv").exists():
        changed["VIRTUAL_ENV"] = str(environment)
        changed["PATH"] = f"{environment}/bin:{changed.get('PATH', os.defpath)}"
    return changed | editable_installs.redirection({**variables, **changed}, checkout, copy)


def _twin(part: str, checkout: Path, copy: Path) -> str:
    if not Path(part).is_relative_to(checkout):
        return part
    twin = copy / Path(part).relative_to(checkout)
    return str(twin) if twin.exists() else part
