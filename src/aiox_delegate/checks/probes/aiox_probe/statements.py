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
    places = {tuple(plan.STATEMENTS[index][1:3]): index for index in indexes}
    _mark(tree, places)
    _marked_files.add(loader.path)
    code: CodeType = compile(tree, loader.path, "exec", dont_inherit=True)
    return code


def _mark(node: Any, places: dict[Any, int]) -> None:
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        marked: list[Any] = []
        for child in getattr(node, field, ()):
            index = places.get((child.lineno, child.col_offset)) if _can_be_marked(child) else None
            if index is not None:
                _mark_arms(child, places)
                marked.append(_ast.Expr(_call(child, index), **_position(child)))
            _mark(child, places)
            marked.append(child)
        if marked:
            setattr(node, field, marked)


def _mark_arms(statement: Any, places: dict[Any, int]) -> None:
    """Turns each watched side of `a if b else c` into `mark() or a`."""
    for choice in _choices_in(statement):
        for field in ("body", "orelse"):
            arm = getattr(choice, field)
            index = places.get((arm.lineno, arm.col_offset))
            if index is not None:
                setattr(choice, field, _ast.BoolOp(_ast.Or(), [_call(arm, index), arm], **_position(arm)))


def _choices_in(statement: Any) -> list[Any]:
    """Its conditional expressions, without those of the statements inside it."""
    nodes = [statement]
    for node in nodes:
        for field in node._fields:
            value = getattr(node, field, None)
            children = value if isinstance(value, list) else [value]
            nodes += [each for each in children if isinstance(each, _ast.AST) and not isinstance(each, _ast.stmt)]
    return [node for node in nodes if isinstance(node, _ast.IfExp)]


def _can_be_marked(node: Any) -> bool:
    """Nothing may come before a docstring or an import from `__future__`."""
    is_constant = isinstance(node, _ast.Expr) and isinstance(node.value, _ast.Constant)
    return isinstance(node, _ast.stmt) and not is_constant and not isinstance(node, _ast.ImportFrom)


def _position(node: Any) -> Any:
    return {"lineno": node.lineno, "col_offset": node.col_offset}


def _call(node: Any, index: int) -> Any:
    """The call that tells that this node ran. From here on, the node counts as measured."""
    _tell("measured", [index])
    at = _position(node)
    function = _ast.Name(_MARK, _ast.Load(), **at)
    return _ast.Call(function, [_ast.Constant(index, **at)], [], **at)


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
