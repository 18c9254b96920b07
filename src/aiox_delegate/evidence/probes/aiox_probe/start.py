"""Importing this module attaches the probe to the interpreter."""

from __future__ import annotations

import os
import sys

from . import plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _attach_to_pytest(config: Any) -> None:
    config.default_plugins += ("aiox_probe.pytest_plugin",)


def _attach_to_unittest(runner: Any) -> None:
    from .unittest_runner import attach

    attach(runner.TextTestRunner)


_ATTACH = {"_pytest.config": _attach_to_pytest, "unittest.runner": _attach_to_unittest}


class _RunnerFinder:
    """Waits for a test runner to be imported, so that other programs pay nothing for it."""

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _ATTACH:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_attach(module: ModuleType) -> None:
            execute(module)
            _ATTACH[name](module)

        loader.exec_module = execute_and_attach
        return spec


def _drop_pytest_fallback() -> None:
    """The option is there for a command that sets its own PYTHONPATH, and so never loads this file."""
    options = os.environ.pop("PYTEST_ADDOPTS", "").replace(plan.PYTEST_FALLBACK, "").strip()
    if options:
        os.environ["PYTEST_ADDOPTS"] = options


_drop_pytest_fallback()
sys.meta_path.insert(0, _RunnerFinder())
if any(path.endswith(".py") for path, *_ in plan.STATEMENTS):
    from .statements import watch

    watch()
