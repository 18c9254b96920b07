"""Each recipe of the manual is run in a project that fits it. Scripts stand in for the executor and the judge."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from aiox_delegate.system.sandbox import bubblewrap
from support.manual import replay
from support.project import SCRIPTS, Project, ProjectOfAUser
from support.runners import need

pytestmark = pytest.mark.slow

TOP = Path(__file__).parent.parent
RECIPES = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", (TOP / "docs/recipes.md").read_text()))
GREETS_STRANGERS = r"""
printf 'def greet(name):\n    return f"Hello, {name or %s}!"\n' "'stranger'" >greeting.py
printf '\n    def test_stranger(self):\n' >>tests/test_greeting.py
echo '        self.assertEqual(greet(""), "Hello, stranger!")' >>tests/test_greeting.py
"""


def shop(folder, kind=Project):
    project = kind(folder, files=None)
    shutil.copytree(
        TOP / "examples/shop", project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.sh", "__pycache__")
    )
    story = re.sub(r".*AC2.*\n", "", project.read("story.md"))
    project.commit({"story.md": story, "pytest.ini": "[pytest]\npythonpath = .\n"})
    (project.bin / "pytest").symlink_to(SCRIPTS / "pytest")
    return project


def writes(files):
    return "".join(f"cat >{name} <<'END'\n{text}END\n" for name, text in files.items())


def plan_work(project, script, quote, *paths, marker="# Implementation task", judged="# Judge a change"):
    """The judge finds the first criterion met by `quote`, which stands in the first of the changed paths."""
    project.script(script, marker=marker)
    answer = {
        "criteria": [{"id": "AC1", "met": True, "path": paths[0], "quote": quote, "reason": "It does so."}],
        "files": [{"path": path, "required_by": ["AC1"], "reason": "It is needed."} for path in paths],
    }
    project.script("true", marker=judged, say=json.dumps(answer))


def bug(folder):
    project = shop(folder)
    plan_work(project, GREETS_STRANGERS, "or 'stranger'", "greeting.py", "tests/test_greeting.py")
    return project


def configured(folder):
    project = bug(folder)
    project.delegate("init")
    project.commit({})
    return project


def refactoring(folder):
    project = configured(folder)
    code = 'GREETING = "Hello, {}!"\n\n\ndef greet(name):\n    return GREETING.format(name)\n'
    plan_work(project, writes({"greeting.py": code}), "GREETING.format(name)", "greeting.py")
    return project


def red_suite(folder):
    project = bug(folder)
    project.commit({"tests/test_old.py": "def test_tax():\n    assert 19 == 20\n"})
    return project


def database(folder):
    need("pg_lsclusters", "redis-server")
    if sys.platform != "linux" or bubblewrap.trouble():
        pytest.skip("needs bubblewrap")
    project = shop(folder, ProjectOfAUser)
    test = """\
import os
import subprocess


def test_orders():
    subprocess.run(["psql", os.environ["DATABASE_URL"], "-c", "create table orders (id int)"], check=True)
"""
    script = re.search(r"```sh\n(# scripts/test-db.sh.*?)```", (TOP / "docs/checks.md").read_text(), re.DOTALL)[1]
    project.commit({"tests/test_orders.py": test, "scripts/test-db.sh": script})
    settings = re.search(r"```yaml\n(.*?)```", RECIPES["A suite that needs a database"], re.DOTALL)[1]
    project.configure(f"{settings}  judge: auto\n")
    plan_work(project, GREETS_STRANGERS, "or 'stranger'", "greeting.py", "tests/test_greeting.py")
    return project


def dependency(folder):
    """The package is a local archive, so that no registry is needed."""
    need("npm")
    project = Project(folder, files=None)
    for program in ("node", "npm"):
        (project.bin / program).symlink_to(shutil.which(program))
    project.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    test = 'require("node:test")("%s", () => require("node:assert").equal(require("../src/delay")(%s), %s));\n'
    project.write(
        {
            ".gitignore": "node_modules/\n",
            "package.json": '{"name": "shop", "scripts": {"test": "node --test"}}\n',
            "src/delay.js": "module.exports = (text) => Number(text);\n",
            "test/delay.test.js": test % ("a number", '"5"', 5),
            "package/package.json": '{"name": "ms", "version": "2.1.3"}\n',
            "package/index.js": 'module.exports = (text) => parseInt(text) * (text.endsWith("s") ? 1000 : 1);\n',
        }
    )
    project.sh("tar czf ms.tgz package && rm -r package && npm install")
    project.delegate("init")
    project.commit({})
    code = 'const ms = require("ms");\nmodule.exports = (text) => ms(text);\n'
    work = writes({"src/delay.js": code, "test/units.test.js": test % ("seconds", '"2s"', 2000)})
    changed = ("src/delay.js", "test/units.test.js", "package.json", "package-lock.json")
    plan_work(project, f"{work}npm install ./ms.tgz >&2", "ms(text)", *changed)
    return project


def epic(folder):
    project = configured(folder)
    for number, word, needs in (("4.1", "farewell", "none"), ("4.2", "thanks", "4.1")):
        story = (
            f"# Story {number}: Say {word}\n\n**Status:** Ready\n\n**Depends on:** {needs}\n\n"
            "## Acceptance Criteria\n\n"
            f"- [ ] AC1: {word}() names the customer\n\n## Allowed files\n\n- `{word}.py`\n- `tests/test_{word}.py`\n"
        )
        project.commit({f"docs/stories/epic-4/{number}.story.md": story})
        code = f'def {word}(name):\n    return f"{word}, {{name}}"\n'
        test = f'from {word} import {word}\n\n\ndef test_name():\n    assert {word}("Al") == "{word}, Al"\n'
        files = {f"{word}.py": code, f"tests/test_{word}.py": test}
        plan_work(project, writes(files), "{name}", *files, marker=f"Say {word}", judged=f"def {word}(name)")
    return project


def pull_request(folder):
    project = configured(folder)
    project.sh("git checkout -qb shout")
    changed = ("greeting.py", "tests/test_greeting.py")
    project.commit({name: project.read(name).replace("Hello", "HELLO") for name in changed})
    return project


PROJECTS = {
    "A bug fix": bug,
    "A suite that needs a database": database,
    "A new dependency": dependency,
    "A refactoring": refactoring,
    "A red or flaky suite": red_suite,
    "An epic overnight": epic,
    "A gate for pull requests": pull_request,
    "An orchestrating agent": configured,
}


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_prints_what_it_shows(tmp_path, title):
    project = PROJECTS[title](tmp_path)
    sessions = re.findall(r"```console\n(.*?)```", RECIPES[title], re.DOTALL)
    assert sessions
    for session in sessions:
        replay(project, session)
