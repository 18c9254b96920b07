"""Running this file attaches the probe to the interpreter."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

HOME: str = globals()["HOME"]  # The probe's folder, which `sitecustomize` hands over.


def _attach_to_pytest(config: Any) -> None:
    config.default_plugins += ("aiox_probe.pytest_plugin",)


def _attach_to_unittest(runner: Any) -> None:
    __import__("aiox_probe.unittest_runner").unittest_runner.attach(runner.TextTestRunner)


_ATTACH = {"_pytest.config": _attach_to_pytest, "unittest.runner": _attach_to_unittest}


class _Importer:
    """Loads the probe's own modules, and waits for a test runner, so that other programs pay nothing for that."""

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] == "aiox_probe":
            return ModuleSpec(name, self, loader_state=HOME, is_package="." not in name)  # type: ignore[arg-type]
        spec = PathFinder.find_spec(name, path) if name in _ATTACH else None
        if spec is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_attach(module: ModuleType) -> None:
            execute(module)
            _ATTACH[name](module)

        loader.exec_module = execute_and_attach
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.partition(".")[2] or "__init__"
        with open(os.path.join(HOME, "aiox_probe", f"{name}.py"), "rb") as file:
            exec(compile(file.read(), "<aiox_probe>", "exec"), module.__dict__)


def _drop_pytest_fallback(option: str) -> None:
    """The option is there for a command that sets its own PYTHONPATH, and so never loads this file."""
    options = os.environ.pop("PYTEST_ADDOPTS", "").replace(option, "").strip()
    if options:
        os.environ["PYTEST_ADDOPTS"] = options


sys.meta_path.insert(0, _Importer())
_plan = __import__("aiox_probe.plan").plan
_drop_pytest_fallback(_plan.PYTEST_FALLBACK)
if any(path.endswith(".py") for path, *_ in _plan.STATEMENTS):
    __import__("aiox_probe.statements").statements.watch()
