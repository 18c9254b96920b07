"""`init` tries the checks that it proposes, and `doctor` says whether they are fit for a review."""

import sys

import pytest

from support.project import SCRIPTS

SHOP = {
    ".gitignore": "__pycache__/\n",
    "pyproject.toml": "[tool.pytest.ini_options]\n",
    "conftest.py": "",
    "shop/__init__.py": "BASE = 1\n",
    "tests/test_base.py": "import shop\n\n\ndef test_base():\n    assert shop.BASE == 1\n",
}
RED_TEST = {"tests/test_red.py": "def test_red():\n    assert 1 == 2\n"}
RED_LINTER = {"Makefile": "lint:\n\t! grep -n BASE shop/__init__.py /dev/null\n"}
NEEDS_A_SERVER = {"conftest.py": "import socket\n\nsocket.create_connection(('127.0.0.1', 5433))\n"}


def init(project, files, *options):
    project.sh("git rm -rq . && rm -rf .aiox .env")
    project.commit({name: text for name, text in files.items() if text is not None})
    project.env["PATH"] = f"{project.bin}:{SCRIPTS}:{project.env['PATH']}"
    made = project.delegate("init", "--no-judge", "--json", *options).json
    assert made["judge"] is None and project.dirt == "?? .aiox/\n"
    return made | {"said": " ".join(made["warnings"])}


def doctor(project, *options):
    found = project.delegate("doctor", *options)
    return found["STATUS"], found.code, found.out


def test_a_project_whose_checks_pass_is_ready(project):
    made = init(project, SHOP)
    assert (made["checks"], made["no_worse"], made["said"]) == (["pytest"], [], "")
    assert doctor(project)[:2] == doctor(project, "--checks")[:2] == ("ready", 0)


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"conftest.py": None}, ["python -m pytest"]),
        ({"tox.ini": "[testenv]\ncommands = pytest --no-such-plugin\n"}, ["pytest"]),
        ({"Makefile": "test:\n\tno-such-runner tests\n"}, ["pytest"]),
        ({"Makefile": "test:\n\tpython -m unittest discover -s shop || true\n"}, ["make test", "pytest"]),
    ],
)
def test_a_proposal_that_is_of_no_use_gives_way_to_the_next(project, files, checks):
    assert init(project, SHOP | files)["checks"] == checks


def test_a_runner_that_finds_no_test_gives_way_to_its_other_spelling(project):
    test = "import unittest\n\n\nclass Base(unittest.TestCase):\n    def test_it(self):\n        self.assertTrue(1)\n"
    files = {"tox.ini": "[testenv]\ncommands = python -m unittest\n", "tests/test_base.py": test}
    assert init(project, files)["checks"] == ["python -m unittest discover -s tests"]


def test_a_check_that_cannot_start_is_left_out_with_its_reason(project):
    made = init(project, SHOP | {"Makefile": "lint:\n\tno-such-linter\n"})
    assert made["checks"] == ["pytest"] and "`make lint` is left out: install no-such-linter" in made["said"]


def test_red_checks_are_held_to_no_new_failure(project):
    made = init(project, SHOP | RED_TEST | RED_LINTER)
    assert made["checks"] == made["no_worse"] == ["make lint", "pytest"]
    assert doctor(project, "--checks")[:2] == ("ready", 0)


def test_without_a_trial_nothing_runs_until_doctor_is_asked(project):
    assert init(project, SHOP | RED_TEST, "--no-trial")["no_worse"] == []
    assert not (project.root / ".git/aiox/checks").exists()
    status, code, said = doctor(project, "--checks")
    assert (status, code) == ("not-ready", 1) and "review.no_worse" in said


def test_a_suite_that_needs_a_server_is_not_ready_until_a_trial_passes(project):
    made = init(project, SHOP | NEEDS_A_SERVER)
    assert (made["checks"], made["no_worse"]) == (["pytest"], []) and "review.services" in made["said"]
    status, code, said = doctor(project)
    assert (status, code) == ("not-ready", 0) and "review.services" in said
    project.write({"conftest.py": ""})
    assert doctor(project, "--checks")[0] == doctor(project)[0] == "ready"


@pytest.mark.parametrize("options", [[], ["--no-trial"]])
def test_it_is_said_plainly_when_no_check_runs_tests(project, options):
    made = init(project, {"shop/a.py": "", "Makefile": "lint:\n\t! grep -r XXX shop\n"}, *options)
    assert made["checks"] == ["make lint"] and "no check runs tests" in made["said"]
    status, _, said = doctor(project)
    assert status == "not-ready" and "no check runs tests" in said


def test_a_runner_that_passes_without_a_test_runs_no_tests(project):
    made = init(project, {"shop/a.py": "", "Makefile": f"test:\n\t{sys.executable} -m unittest || true\n"})
    assert "no check runs tests" in made["said"]


def test_init_works_before_the_first_commit(project):
    project.sh("rm -rf .git .aiox && git init -q")
    project.write(RED_LINTER | {"shop/__init__.py": "BASE = 1\n"})
    assert project.delegate("init", "--json").json["no_worse"] == ["make lint"]


def test_the_next_candidate_that_is_installed_is_taken_without_a_trial(project):
    files = SHOP | {"tox.ini": "[testenv]\ncommands = coverage run -m pytest\n", ".venv/bin/pytest": ""}
    assert init(project, files, "--no-trial")["checks"] == [".venv/bin/pytest"]
