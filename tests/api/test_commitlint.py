"""The default commit messages, against commitlint itself with its conventional rules."""

import shutil
from pathlib import Path

from aiox_delegate.api.commit_message import default_message
from support.commit_cases import CASES
from support.runners import SEARCH_PATH, need


def test_commitlint_takes_every_default_message_and_refuses_a_capital(project):
    need("node", "commitlint")
    program = Path(shutil.which("commitlint", path=SEARCH_PATH))
    project.env["PATH"] = SEARCH_PATH
    (project.root / "node_modules").symlink_to(program.parents[1])
    project.write({".commitlintrc.json": '{"extends": ["@commitlint/config-conventional"]}'})
    start = project.sh("git rev-parse HEAD").strip()
    for text in (*(default_message(work) for work, _ in CASES), "feat: Greeting [1.2]"):
        assert project.call("git", "commit", "--allow-empty", "-m", text).code == 0
    linted = project.call(program, "--from", start)
    assert linted.code == 1 and linted.out.count("input:") == 1 and "feat: Greeting [1.2]" in linted.out, linted
