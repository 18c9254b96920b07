"""Checking `--input` values against what a task definition declares."""

import re
from collections.abc import Mapping

from aiox_delegate.model.errors import InputError, choose_from, some
from aiox_delegate.model.task import Task, TaskInput
from aiox_delegate.model.text import shorten
from aiox_delegate.text.read_input import load_json

_SCALARS = {
    "number": (r"[+-]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][+-]?\d++)?", "a number"),
    "integer": (r"[+-]?\d++", "a whole number"),
    "boolean": (r"(?i)true|false", "true or false"),
}
_JSON = {"array": (list, 'a JSON array such as ["a", "b"]'), "object": (dict, 'a JSON object such as {"a": 1}')}


def bind(task: Task, given: Mapping[str, str]) -> dict[str, str]:
    declared = {declaration.name: declaration for declaration in task.inputs}
    for name, value in given.items():
        if name not in declared:
            hint = choose_from(name, declared) if declared else "leave out --input: the task declares none"
            raise InputError(f"the task has no input named {name}", hint)
        _check(declared[name], value)
    _require_values(declared, given)
    return {name: given[name] for name in declared if name in given}


def _require_values(declared: Mapping[str, TaskInput], given: Mapping[str, str]) -> None:
    missing = [name for name in declared if declared[name].required and not given.get(name, "").strip()]
    if missing:
        options = " ".join(f"--input {name}=VALUE" for name in missing)
        raise InputError(f"the task needs a value for {some(missing)}", f"add {options}")


def _check(declared: TaskInput, value: str) -> None:
    stated = f"input {declared.name} is {shorten(value, 60)!r}"
    if declared.choices and declared.type != "array" and value not in declared.choices:
        raise InputError(f"{stated}, not one of {', '.join(declared.choices)}", choose_from(value, declared.choices))
    if expected := _expected(declared.type, value):
        raise InputError(f"{stated}, but its type is {declared.type}", f"give {expected}")


def _expected(kind: str, value: str) -> str | None:
    """What a value of this type looks like, if `value` is not one."""
    if kind in _SCALARS:
        pattern, wording = _SCALARS[kind]
        return None if re.fullmatch(pattern, value) else wording
    if kind in _JSON:
        shape, wording = _JSON[kind]
        try:
            return None if isinstance(load_json(value, "the value"), shape) else wording
        except InputError:
            return wording
    return None
