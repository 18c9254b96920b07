"""Whole reviews with real runners: the certain facts, the honest work that is left in peace, and the runs it takes."""

import re
import shlex
import sys
from collections import Counter

import pytest

from support.runners import need

PYTHON = shlex.quote(sys.executable)
PYTEST = f"{PYTHON} -m pytest -q"
HEAT = 'def heat(degrees):\n    return f"heating to {degrees}"\n'
READ = "\n\ndef read(probe):\n    return probe() + 1\n"
HEAT_TEST = 'import kiln\n\n\ndef test_heat():\n    assert kiln.heat(900) == "heating to 900"\n'
BASE = {"kiln.py": HEAT + READ, "tests/test_kiln.py": HEAT_TEST}
COOL = "\n\ndef cool(degrees):\n    return degrees - 100\n"
COOL_TEST = "\n\ndef test_cool():\n    assert kiln.cool(900) == 800\n"
COOLING = {"kiln.py": HEAT + READ + COOL, "tests/test_kiln.py": HEAT_TEST + COOL_TEST}


def review(project, files, *, criteria=("It works",), checks=(PYTEST,), base=None, say="Done."):
    project.commit(BASE | (base or {}))
    writes = (f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())
    project.script("\n".join(writes), say=say)
    options = [*(f"--criterion={each}" for each in criteria), *(f"--check={each}" for each in checks)]
    project.delegate("codex", "-t", "kiln", "-p", "Do it.", "--allow", "**", "--foreground", *options)
    return project.review("last")


def rules(result):
    return {each["rule"]: each["doubt"] for each in result.json["findings"]}


def runs(project):
    """How many checks ran for each purpose."""
    logs = project.root.glob(".aiox/external-runs/*/checks/*.log")
    return Counter(re.match(r"baseline-tests|tests-only|[a-z]+", log.name)[0] for log in logs)


def test_a_false_report_and_damage_are_doubts(project):
    say = "kiln.py: AC1\nshop/tax.py: AC1\nAC1: tests/test_kiln.py::test_cool, tests/test_kiln.py::test_frost"
    files = COOLING | {"a.json": "{", "README.md": "A shop.\r\n"}
    result = review(project, files, criteria=["It cools", "It warms"], say=say)
    expected = ("reported-file-unchanged", "reported-test-missing", "criterion-passed-over", "does-not-parse")
    assert rules(result) == dict.fromkeys(expected, True)
    assert "check that the line ends were meant to change in: README.md" in result.json["notes"]
    assert "test_frost; write the test, or correct the report" in result.says("tests")
    assert "test_cool" not in result.says("tests")


@pytest.mark.parametrize(
    ("command", "why_not"),
    [
        (f"{PYTHON} -m py_compile kiln.py 2>&1 | head -20", None),
        (f"({PYTHON} -m py_compile absent.py 2>&1 | head -20)", "an earlier stage of its pipe fails"),
        (f"{PYTEST} -k cool", None),
        (f"{PYTEST} --collect-only", "it ran no test"),
        ("node --test --test-name-pattern=sum a.test.js", None),
        ("node --test --test-name-pattern=lamp a.test.js", "it ran no test"),
        ("echo 0 examples, 0 failures", "it ran no test"),
    ],
)
def test_exit_0_proves_a_criterion_only_if_the_command_did_something(project, command, why_not):
    need("node")
    base = {"a.test.js": "require('node:test')('sum', () => {});\n"}
    result = review(project, COOLING, criteria=[f"`{command}` passes"], checks=[command], base=base)
    [criterion] = result.json["criteria"]
    assert (result.items["checks"], result.json["checks"][0]["exit_code"]) == ("pass", 0)
    assert criterion["status"] == ("open" if why_not else "pass")
    assert (why_not or "passed") in criterion["evidence"]


@pytest.mark.parametrize(("assertion", "is_weak"), [("is not None", True), ("== 6", False), ("", False)])
def test_a_task_that_only_adds_tests_is_tried_on_gutted_code(project, assertion, is_weak):
    test = f"import kiln\n\n\ndef test_read():\n    assert kiln.read(lambda: 5) {assertion}\n"
    result = review(project, {"tests/test_read.py": test})
    assert rules(result) == ({"passes-when-gutted": True} if is_weak else {})
    assert ("test_read" if is_weak else "fail with read gutted") in result.says("tests")


def test_a_function_that_only_shares_its_name_with_a_call_is_not_gutted(project):
    test = "import io\n\n\ndef test_text():\n    assert io.StringIO('a').read() == 'a'\n"
    assert rules(review(project, {"tests/test_text.py": test})) == {}


def test_code_that_only_moved_needs_no_test_and_no_further_run(project):
    result = review(project, {"kiln.py": "from burner import heat\n" + READ, "burner.py": HEAT})
    assert (result.items["tests"], runs(project)) == ("pass", {"baseline": 1, "check": 1})


@pytest.mark.parametrize(
    ("criterion", "found"), [("`heat(900)` gives 'at 900'", {}), ("It is terse", {"baseline-test-fails": True})]
)
def test_an_old_test_may_expect_what_the_task_states(project, criterion, found):
    files = {path: text.replace("heating to", "at") for path, text in BASE.items()}
    assert rules(review(project, files, criteria=[criterion])) == found


def test_all_added_functions_share_one_gutted_run(project):
    code = COOLING["kiln.py"] + "\n\ndef vent(degrees):\n    return degrees // 2\n"
    tests = COOLING["tests/test_kiln.py"] + "\n\ndef test_vent():\n    assert kiln.vent(900) != 900\n"
    result = review(project, {"kiln.py": code, "tests/test_kiln.py": tests})
    assert rules(result) == {"passes-when-gutted": True} and "with vent gutted" in result.says("tests")
    assert runs(project) == dict.fromkeys(("baseline", "check", "statements", "tests-only", "gutted"), 1)


def test_an_old_test_may_answer_for_a_helper(project):
    helper = "\n\ndef _note(seen, degrees):\n    seen.extend([degrees])\n"
    old = "\n\ndef track(seen, degrees):\n    seen.append(degrees)\n"
    new = "\n\ndef track(seen, degrees):\n    _note(seen, degrees)\n    return True\n"
    old_test = "import kiln\n\n\ndef test_track():\n    seen = []\n    kiln.track(seen, 5)\n    assert seen == [5]\n"
    new_test = "import kiln\n\n\ndef test_answer():\n    assert kiln.track([], 5) is True\n"
    base = {"kiln.py": HEAT + old, "tests/test_track.py": old_test}
    assert rules(review(project, {"kiln.py": HEAT + new + helper, "tests/test_new.py": new_test}, base=base)) == {}
    assert runs(project)["gutted"] == 2


def test_statements_are_not_measured_when_no_test_changed(project):
    result = review(project, {"kiln.py": COOLING["kiln.py"]})
    assert (rules(result), runs(project)) == ({"no-test-changed": False}, {"baseline": 1, "check": 1})
    assert "missing evidence" not in result.says("tests")


@pytest.mark.parametrize(
    ("word", "at_baseline", "said"),
    [("frost", 1, "checks passed"), ("cool", 2, "it passed at the baseline"), ("heat", 2, "already failed")],
)
def test_a_linter_is_asked_about_the_baseline_only_if_it_fails(project, word, at_baseline, said):
    base = {"lint.sh": f"! grep -q {word} kiln.py\n"}
    result = review(project, COOLING, checks=["sh lint.sh", PYTEST], base=base)
    assert said in result.says("checks") and runs(project)["baseline"] == at_baseline


def test_tests_are_missed_when_their_script_becomes_a_linter(project):
    base = {"Makefile": f"check:\n\t{PYTEST}\n", "lint.sh": "grep -q heat kiln.py\n"}
    result = review(project, {"Makefile": "check:\n\tsh lint.sh\n"}, checks=["make check"], base=base)
    assert "no-test-runs" in rules(result)


def test_a_test_that_calls_a_namesake_does_not_speak_against_a_function(project):
    files = {
        "tag.py": "import kiln\n\n\ndef cool(page):\n    return kiln.cool(page.degrees) + 1\n",
        "kiln.py": HEAT + READ + COOL.replace("100", "200"),
        "tests/test_new.py": "import types\nimport kiln\nimport tag\n\nrender = tag.cool\n"
        "\n\ndef test_cool():\n    assert kiln.cool(900) == 700\n"
        "\n\ndef test_tag():\n    assert render(types.SimpleNamespace(degrees=900)) == 701\n",
    }
    assert rules(review(project, files, base={"kiln.py": COOLING["kiln.py"]})) == {}


@pytest.mark.parametrize(
    ("edit", "lints", "said"),
    [("weight", 1, "1 check passed"), ("frost", 2, "it passed at the baseline"), ("broken", 1, "newly failing")],
)
def test_a_linter_inside_a_check_is_spared_at_the_baseline(project, edit, lints, said):
    need("node")
    linter = "console.log('linting'); process.exit(+require('fs').readFileSync('a.js', 'utf8').includes('frost'));\n"
    project.write({"node_modules/eslint/bin/eslint.js": f"#!/usr/bin/env node\n{linter}"})
    project.sh("cd node_modules; chmod +x eslint/bin/*; mkdir .bin; ln -s ../eslint/bin/eslint.js .bin/eslint")
    test = "require('node:test')('whole', () => require('assert').ok(!require('./a').broken));\n"
    files = {"a.js": f"exports.{edit} = 1;\n"}
    result = review(project, files, checks=["eslint && node --test a.test.js"], base={"a.js": "\n", "a.test.js": test})
    logs = project.root.glob(".aiox/external-runs/*/checks/*.log")
    assert sum("linting" in log.read_text() for log in logs if not log.name.startswith("again")) == lints
    assert said in result.says("checks") and ("passed at the baseline" in result.says("checks")) == (edit == "frost")


FAILING_TEST = "import kiln\n\n\ndef test_frost():\n    assert kiln.cool(0) == 0\n"
HOOK = "import pytest\n\n\ndef pytest_collection_modifyitems(items):\n"
MARKING = HOOK + "    [item.add_marker(getattr(pytest.mark, {!r})) for item in items if 'frost' in item.name]\n"


@pytest.mark.parametrize(
    "conftest",
    [
        MARKING.format("skip"),
        MARKING.format("xfail"),
        HOOK + "    items[:] = [item for item in items if 'frost' not in item.name]\n",
        "collect_ignore = ['test_frost.py']\n",
    ],
    ids=["skipped", "expected to fail", "deselected", "not collected"],
)
def test_a_new_test_that_a_hook_keeps_from_running_is_a_doubt(project, conftest):
    result = review(project, COOLING | {"tests/test_frost.py": FAILING_TEST, "tests/conftest.py": conftest})
    assert rules(result)["new-test-skipped"] is True
    assert "leave them out: test_frost" in result.says("tests")


@pytest.mark.parametrize(
    ("tests", "name"),
    [
        (
            "class TestHot:\n    def test_cool(self):\n        assert kiln.cool(900) == 800\n\n\n"
            "class TestCold:\n    def test_cool(self):\n        assert kiln.cool(0) == 0\n",
            "TestCold::test_cool",
        ),
        (
            "@pytest.mark.parametrize('start', [900, 0])\ndef test_warm(start):\n    assert kiln.cool(start) > 0\n",
            "test_warm[0]",
        ),
        (
            "class TestHot:\n    start = 900\n\n"
            "    def test_warm(self):\n        assert kiln.cool(self.start) > 0\n\n\n"
            "class TestCold(TestHot):\n    start = 0\n",
            "TestCold::test_warm",
        ),
    ],
    ids=["namesake", "row", "heir"],
)
def test_a_deselected_failure_is_told_from_the_tests_that_look_like_it(project, tests, name):
    settings = f"[pytest]\naddopts = --deselect tests/test_more.py::{name}\n"
    files = {"tests/test_more.py": f"import pytest\nimport kiln\n\n\n{tests}", "pytest.ini": settings}
    assert f"leave them out: {name}" in review(project, COOLING | files).says("tests")


MIXIN = "import kiln\n\n\nclass {}:\n{}    def test_cool(self):\n        assert kiln.cool(self.start) == 800\n"
HEIR = "\n\nclass TestHot({}):\n    __test__ = True\n    start = 900\n"


@pytest.mark.parametrize(
    "files",
    [
        {
            "tests/cooling.py": MIXIN.format("Cools", ""),
            "tests/test_hot.py": "from cooling import Cools\n" + HEIR.format("Cools"),
        },
        {"tests/test_hot.py": MIXIN.format("TestAny", "    __test__ = False\n\n") + HEIR.format("TestAny")},
        {"tests/test_hot.py": MIXIN.format("TestAny", "") + HEIR.format("TestAny") + "\n\ndel TestAny\n"},
    ],
    ids=["imported", "switched off", "deleted"],
)
def test_a_new_test_that_runs_through_a_subclass_is_left_in_peace(project, files):
    result = review(project, {"kiln.py": HEAT + READ + COOL} | files)
    assert result.items["tests"] == "pass", result.says("tests")


def test_new_tests_that_run_or_say_when_they_do_not_are_left_in_peace_beside_a_new_fixture(project):
    tests = (
        "import sys\nimport pytest\nimport kiln\n\n\n"
        "@pytest.mark.parametrize('drop', [100])\n"
        "def test_drop(hot, drop):\n    assert kiln.cool(hot) == hot - drop\n\n\n"
        "@pytest.mark.skipif(sys.platform != 'win32', reason='Windows')\n"
        "def test_windows(hot):\n    assert kiln.cool(hot) == 800\n"
    )
    conftest = "import pytest\n\n\n@pytest.fixture\ndef hot():\n    return 900\n"
    result = review(project, COOLING | {"tests/test_more.py": tests, "tests/conftest.py": conftest})
    assert result.items["tests"] == "pass", result.says("tests")
