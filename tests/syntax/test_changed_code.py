import shutil
import subprocess

import pytest

from aiox_delegate.verdict.syntax.changed_code import added_functions, changed_statements, gut, is_cosmetic

PYTHON = b'''import os

def total(items):
    """Adds up."""
    if not items:
        return 0
    return sum(items, start=0)
'''


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("a.py", PYTHON, PYTHON.replace(b"Adds up.", b"Sums."), True),
        ("a.py", PYTHON, PYTHON.replace(b'    """Adds up."""\n', b"    # Why.\n"), True),
        ("a.py", PYTHON, b"\xef\xbb\xbf" + PYTHON.replace(b"\n", b"\r\n"), True),
        ("a.py", PYTHON, PYTHON.replace(b"sum(items, start=0)", b"(sum(\n  items,\n  start=0,\n))"), True),
        ("a.py", None, b'"""A package."""\n', True),
        ("a.py", PYTHON, PYTHON.replace(b"    return sum", b"        return sum"), False),
        ("a.py", PYTHON, PYTHON.replace(b"start=0", b"start=1"), False),
        ("a.py", PYTHON, None, False),
        ("a.py", b"x = (a + b) * c", b"x = a + b * c", False),
        ("a.py", b"x = '{a}'", b"x = f'{a}'", False),
        ("a.py", b"x = 'a b'", b"x = 'a  b'", False),
        ("a.py", b"def f(): return 1\ndef f(): return 2\n", b"def f(): return 2\ndef f(): return 1\n", False),
        ("a.ts", b"const a: string = 'x'", b'/** A. */\nconst a: string =\n  "x";\n', True),
        ("a.js", b"f()", b"'use strict';\nf()", False),
        ("a.go", b"package a\nvar A = 1\n", b"// Package a.\npackage a\n\nvar A = 1 // One.\n", True),
        ("a.go", b"package a\n", b"//go:build ignore\n\npackage a\n", False),
        ("a.rs", b"fn a() {}", b"/// A.\nfn a() {\n}\n", True),
        ("a.rs", b"fn a() { vec![0, 3]; }", b"fn a() { vec![0; 3]; }", False),
        ("a.rb", b"def a\n  1\nend\n", b"# A.\ndef a\n    1 # One.\nend\n", True),
        ("a.c", b"int a;", b"int a; // A.", False),
    ],
)
def test_cosmetic_changes(path, before, after, expected):
    assert is_cosmetic(path, before, after) == expected


def test_changed_statements_are_those_that_run():
    after = PYTHON.replace(b"import os", b"import re").replace(b"Adds up.", b"Sums.")
    after = after.replace(b"    if not", b"    if items is None:\n        # Nothing.\n        return 0\n    if not")
    found = [(each.line, each.end_line, each.text, each.function) for each in changed_statements("a.py", PYTHON, after)]
    assert found == [(5, 5, "if items is None:", "total"), (7, 7, "return 0", "total")]


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [
        ("a.ts", b"import a from 'a';\ntype A = 1;\nexport function f() {\n  g(\n1);\n}\nexport const b = 1;", [4, 7]),
        ("a.ts", b"switch (a) {\n  default:\n    const rest: never = a;\n    throw new Error(rest);\n}", [1]),
        ("a.go", b"package a\nfunc f() error {\n\tif err != nil {\n\t\treturn err\n\t}\n\treturn err\n}\n", [3, 6]),
        ("a.go", b"package a\nfunc f() error {\n\tif err != nil {\n\t\treturn nil\n\t}\n}\n", [3, 4]),
        ("a.js", b"switch (a) {\n  case 1:\n    f();\n}", [1, 3]),
        ("a.go", b"package a\ntype T int\nfunc f() {\n\tif a {\n\t\tg()\n\t}\n}\n", [4, 5]),
    ],
)
def test_statements_of_a_new_file(path, text, lines):
    assert [each.line for each in changed_statements(path, None, text)] == lines


def test_a_renamed_or_abstract_function_is_not_added():
    after = PYTHON.replace(b"total", b"add") + b"class A:\n def b(self): raise E\n def c(self):\n  return 1\n"
    assert [(each.name, each.line) for each in added_functions("a.py", PYTHON, after)] == [("A.c", 10)]


@pytest.mark.parametrize(
    ("command", "text", "printed"),
    [
        ("python3 a.py", "def f(a):\n    if a:\n        return 7\nprint(f(1))\n", "None"),
        ("node a.js", "const g = () => 7;\nfunction f() {\n return 7;\n}\nconsole.log(f() ?? g());", "undefined"),
        ("ruby a.rb", "def f\n  7\nend\np f\n", "nil"),
        (
            "go run a.go",
            'package main\nimport "strconv"\nfunc f() (int, error) {\n\treturn strconv.Atoi("7")\n}\n'
            "func main() { n, _ := f(); println(n) }\n",
            "0",
        ),
    ],
)
def test_a_gutted_file_runs_and_keeps_its_lines(tmp_path, command, text, printed):
    *program, path = command.split()
    if not shutil.which(program[0]):
        pytest.skip(f"{program[0]} is not installed")
    functions = [each for each in added_functions(path, None, text.encode()) if each.name != "main"]
    gutted = gut(text.encode(), functions)
    assert gutted.count(b"\n") == text.count("\n")
    (tmp_path / path).write_bytes(gutted)
    ran = subprocess.run([*program, path], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.stdout + ran.stderr).strip() == printed


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (b"class A:\n def __repr__(self):\n  return f(self)\n def size(self):\n  return f(self)\n", ["A.size"]),
        (b"class Late(ValueError):\n def __init__(self, a):\n  super().__init__(f(a))\n", []),
        (b"class Cart(Base):\n def __init__(self, a):\n  super().__init__(f(a))\n", ["Cart.__init__"]),
        (b"def note(a):\n logger.info(a)\ndef save(a):\n logger.info(a)\n write(a)\n", ["save"]),
    ],
)
def test_a_function_that_only_informs_is_not_gutted(text, names):
    assert [each.name for each in added_functions("a.py", None, text)] == names


def test_no_test_need_run_a_repr():
    assert changed_statements("a.py", None, b"class A:\n    def __repr__(self):\n        return f(self)\n") == []


@pytest.mark.parametrize(
    ("path", "text", "arms"),
    [
        ("a.py", "x = f(a) if g(a) else a + 1", ["f(a)", "a + 1"]),
        ("a.js", "x = g(a) ? (a * 2) : f(a);", ["a * 2", "f(a)"]),
        ("a.py", "x = a.b if a else None", []),
        ("a.ts", "x = error instanceof Error ? error.message : String(error);", []),
        ("a.py", "x = f(a) if sys.platform == 'win32' else g(a)", []),
    ],
)
def test_the_sides_of_a_conditional_expression_that_compute_are_statements(path, text, arms):
    assert [each.text for each in changed_statements(path, None, text.encode())[1:]] == arms


def test_a_statement_without_braces_has_its_own_column():
    found = changed_statements("a.js", None, "if (é) throw e;".encode())
    assert [(each.line, each.column) for each in found] == [(1, 0), (1, 7)]


@pytest.mark.parametrize(
    ("guard", "lines"),
    [
        ("TYPE_CHECKING", [1]),
        ("__name__ == '__main__'", [1]),
        ("sys.platform == 'win32'", [1]),
        ("a == 'linux'", [1, 2]),
    ],
)
def test_code_that_a_test_cannot_reach_is_left_out(guard, lines):
    text = f"if {guard}:\n    f()\nclass A:\n    def b(self):\n        raise NotImplementedError\n"
    assert [each.line for each in changed_statements("a.py", None, text.encode())] == lines
