"""One file a CLI. A provider describes a command and reads its events; it never starts one."""

from collections.abc import Mapping
from importlib import import_module

from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.execution import CustomProvider
from aiox_delegate.providers.base import Provider

BUILT_IN = ("codex",)
CREDENTIAL_FILES = (".codex/auth.json",)  # Under the home folder; hidden from checks.
KEY_PREFIXES = ("OPENAI_", "CODEX_")  # Variables that checks do not get.


def find(name: str, custom: Mapping[str, CustomProvider]) -> Provider:
    if name not in BUILT_IN:
        raise InputError(f"unknown provider {name}", choose_from(name, [*BUILT_IN, *custom]))
    provider: Provider = import_module(f"{__name__}.{name}").PROVIDER
    return provider
