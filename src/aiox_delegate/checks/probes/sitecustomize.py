"""Python imports this at start-up, because the probe puts its folder on PYTHONPATH.

The files of this folder run in the project's own interpreter. They need Python 3.8 and nothing else, and they import
as little as they can, since a project's tests may count the modules that are loaded.
"""

import os
import sys


def _start(home: str) -> None:
    """The probe's code is given no file name, so that the project's coverage tool does not count it."""
    sys.path[:] = [folder for folder in sys.path if folder != home]
    with open(os.path.join(home, "aiox_probe", "start.py"), "rb") as file:
        exec(compile(file.read(), "<aiox_probe>", "exec"), {"__name__": "aiox_probe.start", "HOME": home})


def _run_hidden_sitecustomize() -> None:
    """The interpreter or the project may have a file of this name too, which this one stands in front of."""
    for finder in sys.meta_path:
        spec = finder.find_spec("sitecustomize", None) if hasattr(finder, "find_spec") else None
        if spec and spec.loader and spec.origin != __file__:
            module = type(sys)("sitecustomize")
            module.__file__, module.__spec__ = spec.origin, spec
            sys.modules["sitecustomize"] = module
            spec.loader.exec_module(module)
            return


if sys.version_info >= (3, 8):  # noqa: UP036
    _start(os.path.dirname(__file__))
    _run_hidden_sitecustomize()
