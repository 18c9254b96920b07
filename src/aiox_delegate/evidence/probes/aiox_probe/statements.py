"""Tells which of the watched statements run.

A watched file gets a call before each watched statement as it is imported, so all other code runs at full speed, and a
project's own coverage tool is not disturbed. A file that is run in another way, such as a script, is traced instead.
"""

from __future__ import annotations

import _ast
import atexit
import builtins
import os
import sys
from importlib.machinery import SourceFileLoader

from . import plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import CodeType, FrameType
    from typing import Any

_MARK = "__aiox_probe__"
_watched: dict[str, list[int]] = {}  # Each file's statements, as indexes into the plan.
_marked_files: set[str] = set()
_traced_files: dict[str, list[int]] = {}
_told: set[tuple[str, object]] = set()


def watch() -> None:
    for index, (path, *_) in enumerate(plan.STATEMENTS):
        _watched.setdefault(path, []).append(index)
    setattr(builtins, _MARK, _ran)
    get_plain_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        indexes = _watched.get(plan.relative(loader.path) or "")
        return _compile_marked(loader, indexes) if indexes else get_plain_code(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment,method-assign]
    sys.addaudithook(_audit)


def _tell(fact: str, subjects: Iterable[object]) -> None:
    for subject in subjects:
        if (fact, subject) not in _told:
            _told.add((fact, subject))
            plan.append("statements.txt", f"{fact} {subject}\n")


def _ran(index: int) -> None:
    if ("ran", index) not in _told:
        _tell("ran", [index])


def _compile_marked(loader: SourceFileLoader, indexes: list[int]) -> CodeType:
    source = loader.get_data(loader.path)
    tree: Any = compile(source, loader.path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    _mark(tree, {tuple(plan.STATEMENTS[index][1:3]): index for index in indexes})
    _marked_files.add(loader.path)
    code: CodeType = compile(tree, loader.path, "exec", dont_inherit=True)
    return code


def _mark(node: Any, places: dict[Any, int]) -> None:
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        marked = []
        for child in getattr(node, field, ()):
            index = places.get((child.lineno, child.col_offset)) if _can_be_marked(child) else None
            if index is not None:
                marked.append(_call_before(child, index))
                _tell("measured", [index])
            _mark(child, places)
            marked.append(child)
        if marked:
            setattr(node, field, marked)


def _can_be_marked(node: Any) -> bool:
    """Nothing may come before a docstring or an import from `__future__`."""
    is_constant = isinstance(node, _ast.Expr) and isinstance(node.value, _ast.Constant)
    return isinstance(node, _ast.stmt) and not is_constant and not isinstance(node, _ast.ImportFrom)


def _call_before(statement: Any, index: int) -> Any:
    at: Any = {"lineno": statement.lineno, "col_offset": statement.col_offset}
    function = _ast.Name(_MARK, _ast.Load(), **at)
    return _ast.Expr(_ast.Call(function, [_ast.Constant(index, **at)], [], **at), **at)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        _notice_file(getattr(arguments[0], "co_filename", "<"))
    elif event == "subprocess.Popen" and _escapes_probe(*arguments):
        _tell("incomplete", ["python"])


def _escapes_probe(program: Any, argv: Any, folder: Any, environment: Any) -> bool:
    """Whether this starts a Python that will not load the probe, so that what it runs stays unknown."""
    words = [os.fsdecode(word) for word in argv] if isinstance(argv, (list, tuple)) else [str(argv)]
    is_python = words[0].startswith(sys.prefix + "/") and sys.prefix != sys.base_prefix
    if not (is_python or any("python" in word or word.endswith(".py") for word in words[:3])):
        return False
    variables = os.environ if environment is None else environment
    return plan.HOME not in str(variables.get("PYTHONPATH")) or bool({"-I", "-E", "-S"}.intersection(words[1:3]))


def _notice_file(filename: str) -> None:
    path = None if filename.startswith("<") or "-packages/" in filename else plan.relative(filename)
    if path is None:
        return
    _tell("loaded", [path])
    if path in _watched and filename not in _marked_files and filename not in _traced_files:
        _start_tracing(filename, _watched[path])


def _start_tracing(filename: str, indexes: list[int]) -> None:
    if sys.gettrace() not in (None, _trace):  # A debugger or a coverage tool holds the place.
        _tell("unknown", indexes)
        return
    import threading

    _traced_files[filename] = indexes
    _tell("measured", indexes)
    sys.settrace(_trace)
    threading.settrace(_trace)
    atexit.register(lambda: _tell("unknown", [] if sys.gettrace() is _trace else indexes))


def _trace(frame: FrameType, event: str, _: object) -> Any:
    indexes = _traced_files.get(frame.f_code.co_filename)
    if indexes is None:
        return None
    if event == "line":
        for index in indexes:
            if plan.STATEMENTS[index][1] <= frame.f_lineno <= plan.STATEMENTS[index][3]:
                _ran(index)
    return _trace
