"""A line of scope gives only paths that stand in it, and each becomes a pattern that matches what it names."""

from stories import spelled

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.scope import anchor, literal, matcher, unwritable
from aiox_delegate.tasks.formats.prompt import read_prompt

PIECES = [
    "src/", "a.py", "docs", "*", "**", "**/", "*.sql", "./", "../", "{a,b}", "{1..3}", "[id]", "(shop)", "`", ", ",
    " and ", " (read-only)", " — note", "except ", "not ", "NEW: ", ":84", "\\", "é", "❌ ", "](x)", "\n- ", "\n  - ",
]  # fmt: skip


def check(data):
    line = spelled(data, PIECES)
    if line.count("{") > 5:
        return  # Thousands of expansions only make each run slow.
    try:
        task = read_prompt(f"## Allowed\n- {line}\n## Forbidden\n- {line}\n")
        unwritable(task.allowed, task.forbidden)
        for path in {*task.allowed, *task.forbidden}:
            assert path and "\n" not in path, line
            for forbidding in (False, True):
                matches = matcher(anchor([path], "web", forbidding=forbidding))
                matches("web/src/a.py")
                if {"", ".", ".."}.isdisjoint(path.split("/")) and set("*?{\\").isdisjoint(path):
                    assert matches(f"web/{path.strip()}") and not matches(f"webs/{path}"), line
    except InputError:
        return
    if line.strip("/") == line != "":
        assert matcher((literal(line),))(line), line
