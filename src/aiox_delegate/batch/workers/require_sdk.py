"""Temporal's SDK is an extra, so every path to it passes here first."""

from importlib.util import find_spec

from aiox_delegate.model.errors import InputError


def require_sdk() -> None:
    if find_spec("temporalio") is None:
        problem = "workers need the `temporal` extra, which is not installed"
        raise InputError(problem, "install it: pip install 'aiox-delegate[temporal]'")
