import shutil
import subprocess

import pytest

from aiox_delegate.verdict.syntax.changed_code import changed_statements, is_cosmetic, only_moved
from aiox_delegate.verdict.syntax.gutting import added_functions, functions_named, gut

PYTHON = b'''import os

def total(items):
    """Adds up."""
    if not items:
        return 0
    return sum(items, start=0)
'''


def statements_of(path, before, after):
    return changed_statements([(path, before, after)]).get(path, [])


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
    found = [(each.line, each.end_line, each.text, each.function) for each in statements_of("a.py", PYTHON, after)]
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
    assert [each.line for each in statements_of(path, None, text)] == lines


def test_a_renamed_or_abstract_function_is_not_added():
    after = PYTHON.replace(b"total", b"add") + b"class A:\n def b(self): raise E\n def c(self):\n  return 1\n"
    assert [(each.name, each.line) for each in added_functions("a.py", PYTHON, after)] == [("A.c", 10)]


@pytest.mark.parametrize(
    ("command", "text", "printed"),
    [
        ("python3 a.py", "def f(a):\n    if a:\n        return 7\nprint(type(f(1)).__name__)\n", "Gutted"),
        ("python3 a.py", "def f(a):\n    print(a)\nprint(f(1))\n", "None"),
        ("node a.js", "const g = () => 7;\nfunction f() {\n return 7;\n}\nconsole.log(f() + g());", "NaN"),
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
    assert statements_of("a.py", None, b"class A:\n    def __repr__(self):\n        return f(self)\n") == []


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
    assert [each.text for each in statements_of(path, None, text.encode())[1:]] == arms


def test_a_statement_without_braces_has_its_own_column():
    found = statements_of("a.js", None, "if (é) throw e;".encode())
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
    assert [each.line for each in statements_of("a.py", None, text.encode())] == lines


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [
        ("a.py", b"logger.error(a)\nself.log.debug(a)\nprint(a)\nlog.append(a)\n", [3, 4]),
        ("a.js", b"console.error(a);\ndebug(a);\nconsole.log(a);\n", [3]),
    ],
)
def test_no_test_need_run_a_line_that_only_logs(path, text, lines):
    assert [each.line for each in statements_of(path, None, text)] == lines


HEAT, READ = b"def heat(a):\n    return a + 1\n", b"def read(a):\n    return a()\n"
MOVED = [("kiln.py", HEAT + READ, b"from burner import heat\n" + READ), ("burner.py", None, HEAT)]


@pytest.mark.parametrize(
    ("code", "moved"),
    [
        (MOVED, {"kiln.py", "burner.py"}),
        (
            [*MOVED, ("app.py", b"from kiln import heat\n", b"from burner import heat\n")],
            {"kiln.py", "burner.py", "app.py"},
        ),
        ([*MOVED, ("app.py", b"import json\n", b"import ujson as json\n")], {"kiln.py", "burner.py"}),
        ([MOVED[0], ("burner.py", None, HEAT + b"LIMIT = 9\n")], {"kiln.py"}),
        ([MOVED[0], ("burner.py", None, HEAT.replace(b"1", b"2"))], set()),
        ([("a.py", HEAT, None), ("b/a.py", None, HEAT)], {"a.py", "b/a.py"}),
        ([("a.py", HEAT, HEAT + READ), ("b.py", READ, READ + HEAT)], set()),
        (
            [
                ("a.js", b"function f() { g(); }\nf();\n", b"import { f } from './b.js';\nf();\n"),
                ("b.js", None, b"export function f() { g(); }\n"),
            ],
            {"a.js", "b.js"},
        ),
    ],
)
def test_files_in_which_code_only_moved(code, moved):
    assert only_moved(code) == moved


def test_a_statement_from_another_file_is_not_new():
    found = changed_statements([MOVED[0], ("burner.py", None, HEAT + b"LIMIT = 9\n")])
    assert {path: [each.text for each in own] for path, own in found.items()} == {"burner.py": ["LIMIT = 9"]}


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("a.py", b"class A:\n    def read(self):\n        return heat(1)\n" + HEAT, [("A.read", (3, 8))]),
        ("a.js", b"const read = (a) => a + 1;\nconst b = read;\nread(() => 2);", [("read", (1, 20))]),
    ],
)
def test_functions_are_found_by_name(path, text, found):
    assert [(each.name, each.first_statement) for each in functions_named(path, text, ["read"])] == found
