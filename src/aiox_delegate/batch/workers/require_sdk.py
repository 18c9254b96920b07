"""Temporal's SDK is an extra, so every path to it passes here first."""

from importlib.util import find_spec

from aiox_delegate.model.errors import InputError


def require_sdk() -> None:
    if find_spec("temporalio") is None:
        raise InputError("workers need the `temporal` extra", "install it: pip install 'aiox-delegate[temporal]'")
