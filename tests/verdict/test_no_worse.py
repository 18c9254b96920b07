"""A check that already fails can be held to no new failure. That never hides one."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.checks import old_failures
from aiox_delegate.model.review import CheckResult
from aiox_delegate.project import commands
from support.project import TASK
from support.runners import write

PYTEST = f"{sys.executable} -m pytest -q"
SUITE = {
    "tests/test_a.py": "def test_red():\n    assert 1 == 2\n",
    "tests/test_b.py": "from shop.price import base\n\n\ndef test_base():\n    assert base > 0\n",
}
HONEST, BROKEN = "echo 'base = 2' > shop/price.py", "echo 'base = 0' > shop/price.py"
LINTER = "! grep -rn XXX shop --include=*.py"


@pytest.mark.parametrize(
    ("check", "work", "status"),
    [
        (PYTEST, HONEST, "pass"),
        (PYTEST, BROKEN, "fail"),
        (PYTEST, "echo 'base = (' > shop/price.py", "fail"),
        (f"{PYTEST} -x", BROKEN, "open"),
        (f"{PYTEST} tests/test_a.py", HONEST, "open"),
        (f"{PYTEST} && grep -v 0 shop/price.py", HONEST, "open"),
        (f"{LINTER} && {PYTEST}", BROKEN, "open"),
        (LINTER, "sed -i '1i rate = 2' shop/tax.py", "pass"),
        (LINTER, "echo '# XXX' >> shop/tax.py", "fail"),
        (LINTER, "echo 'tax = 1' > shop/tax.py; echo '# XXX' >> shop/price.py", "fail"),
        (LINTER, "mv shop/tax.py shop/duty.py", "pass"),
        (LINTER, "cp shop/tax.py shop/duty.py", "fail"),
        (PYTEST, "mv tests/test_a.py tests/test_c.py", "pass"),
        ("false", HONEST, "open"),
    ],
)
def test_a_red_check(project, check, work, status):
    project.commit(SUITE | {"shop/tax.py": "# XXX\n"})
    review = project.review(project.run(work, "--no-worse", check))
    assert review.items["checks"] == status, review.says("checks")
    assert ("still fails, as it did" in project.call("aiox-review", "last").out) == (status == "pass")


def test_a_red_linter_withholds_no_evidence_and_the_offered_command_calls_no_executor(project):
    project.commit({"shop/tax.py": "# XXX\n"})
    work = (
        f"{HONEST}; printf 'from shop.price import base\\ndef test_it():\\n    assert base == 2\\n' > tests/test_new.py"
    )
    review = project.review(project.run(work, "--check", LINTER, "--check", PYTEST))
    assert (review.items["checks"], review.items["tests"]) == ("fail", "pass")
    project.sh(review.json["next"].rpartition(": ")[2] + " --foreground")
    assert (project.review("last").items["checks"], len(project.calls)) == ("pass", 1)


def test_a_red_check_proves_no_criterion(project):
    project.commit(SUITE | {"Makefile": f"test:\n\t{PYTEST}\n"})
    project.script(HONEST)
    project.delegate(*TASK, "--criterion", "`make test` passes", "--no-worse", "make test", "--foreground")
    review = project.review("last")
    assert (review.items["checks"], review.json["criteria"][-1]["status"]) == ("pass", "open")


def test_two_tasks_that_break_a_red_suite_only_together_are_not_both_merged(project):
    test = "from shop import price, tax\n\n\ndef test_sum():\n    assert price.base + tax.tax < 4\n"
    tasks = []
    for name, line in (("price", "base = 2"), ("tax", "tax = 2")):
        project.script(f"echo '{line}' > shop/{name}.py", marker=f"raise-{name}")
        fields = {"instructions": f"raise-{name}", "acceptance_criteria": ["It rose"]}
        tasks.append({"task_id": name, "affects_files": [f"shop/{name}.py"], **fields})
    project.commit(SUITE | {"tests/test_c.py": test, "tasks.json": json.dumps(tasks)})
    ended = project.delegate("batch", "tasks.json", "--no-worse", PYTEST, "--foreground", "--json")
    assert sorted(task["status"] for task in ended.json["tasks"]) == ["blocked", "integrated"]


FORMATS = {
    "mypy": lambda file, line, text: f"{file}:{line}: error: {text}  [misc]",
    "tsc": lambda file, line, text: f"{file}({line},5): error TS2322: {text}",
    "eslint": lambda file, line, text: f"\n{file}\n  {line}:5  error  {text}  no-undef",
    "ruff": lambda file, line, text: f"F821 {text}\n --> {file}:{line}:5\n  |\n{line} | x = {line}y\n  |     ^",
}
COMPLAINTS = st.lists(st.tuples(st.sampled_from(["a.py", "src/b.py"]), st.sampled_from(["no x", "no y"])), min_size=1)


@pytest.fixture(scope="module")
def linted(tmp_path_factory):
    root = tmp_path_factory.mktemp("linted")
    write(root, {"a.py": "", "src/b.py": ""})

    def result(style, complaints, shift):
        lines = [FORMATS[style](file, shift + number, text) for number, (file, text) in enumerate(complaints)]
        output = "\n".join([*lines, f"Found {len(lines)} error{'s' * (len(lines) > 1)} in 0.{shift}s"])
        found = old_failures.complaints_in(output, root, "")
        return CheckResult(command="lint", exit_code=1, log="", purpose="linter", complaints=found)

    return result


@given(st.sampled_from(list(FORMATS)), COMPLAINTS, COMPLAINTS, st.integers(1, 500))
def test_complaints_may_move_or_go_and_a_new_one_never_passes(linted, style, old, other, shift):
    before = linted(style, old, 1)
    assert old_failures.compared(linted(style, old[: shift % len(old) + 1], shift), before).trend == "same"
    assert old_failures.compared(linted(style, old + other, shift), before).trend == "worse"
    if any(other.count(each) > old.count(each) for each in other) and style != "ruff":
        assert old_failures.compared(linted(style, other, shift), before).trend == "worse"


def test_a_new_complaint_is_shown_as_the_linter_wrote_it(tmp_path):
    write(tmp_path, {"a.py": ""})

    def linted(*lines):
        found = old_failures.complaints_in("\n".join(f"a.py:{line}:80: E501 too long" for line in lines), tmp_path, "")
        return CheckResult(command="lint", exit_code=1, log="", purpose="linter", complaints=found)

    assert old_failures.compared(linted(3, 9), linted(9)).new_complaints == ("a.py:3:80: E501 too long",)


@pytest.mark.parametrize(
    ("command", "purpose"),
    [
        ("pytest --format=short --no-lint", "tests"),
        ("uv run --group lint python -m pytest", "tests"),
        ("CI=1 npx c8 node --import tsx --test", "tests"),
        ("go test -vet=off -tags build ./...", "tests"),
        ("ruff check tests", "linter"),
        ("poetry run mypy test", "linter"),
        ("npx tsc -p tsconfig.test.json --noEmit", "linter"),
        ("make style", "linter"),
        ("make all", "tests"),
        ("just check", "tests"),
        ("npm run verify", "tests"),
        ("npm run bundle", "build"),
        ("sh ci.sh", "linter"),
        ("./run", "unknown"),
    ],
)
def test_a_linter_is_told_from_a_test_runner_by_its_program(tmp_path, command, purpose):
    scripts = {"verify": "xo && npm run unit", "unit": "ava", "bundle": "rollup -c"}
    files = {
        "Makefile": "style:\n\t@black --check .\nall: style\n\t$(PYTHON) -m pytest\n",
        "justfile": "check: unit\n    ruff check\n\nunit +FLAGS='':\n    django-admin test {{FLAGS}}\n",
        "package.json": json.dumps({"scripts": scripts}),
        "ci.sh": "#!/bin/sh\nset -e\nflake8\n",
    }
    write(tmp_path, files)
    assert commands.purpose_of(commands.steps_of(command, tmp_path)) == purpose


def test_a_complaint_whose_place_stands_below_it_keeps_its_message(tmp_path):
    (tmp_path / "a.py").touch()
    output = "F401 [*] `os` imported but unused\n --> a.py:1:8\n  |\n1 | import os\n  |        ^^\nhelp: Remove it\n"
    assert old_failures.complaints_in(output, tmp_path, ".") == ("!a.py:1:8: F401 [*] `os` imported but unused",)
