"""What can be told of a check's command without running it."""

import json

import pytest

from aiox_delegate.project.commands import missing_programs, run_once


@pytest.fixture
def folder(tmp_path):
    scripts = {"test": "jest --watchAll", "unit": "tsc && react-scripts test", "ci": "jest", "lint": "absent-linter ."}
    for place in (tmp_path, tmp_path / "my web"):
        (place / "node_modules/.bin").mkdir(parents=True)
        (place / "package.json").write_text("\ufeff" + json.dumps({"scripts": scripts}))
        for name in ("jest", "npm"):
            (place / "node_modules/.bin" / name).touch(0o755)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "added"),
    [
        ("npm test", " -- --watchAll=false"),
        ("npm test -- --ci", " --watchAll=false"),
        ("yarn run unit", " --watchAll=false"),
        ("cd 'my web' && pnpm test", " --watchAll=false"),
        ("npx jest --watch", " --watch=false"),
        ("npm test -- --watchAll=false", ""),
        ("npm run ci", ""),
        ("npm test | tee log", ""),
    ],
)
def test_a_runner_that_would_watch_runs_once(folder, command, added):
    assert run_once(command, folder) == command + added


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("absent-runner test", "absent-runner"),
        ("CI=1 true && ! absent-runner 2>&1", "absent-runner"),
        (".venv/bin/pytest", ".venv/bin/pytest"),
        ("npm run lint", "absent-linter"),
        ("cd 'my web' && absent-runner", "absent-runner"),
        ("npm test", None),
        ("jest 'a; b' > out; for x in 1 2; do echo $x; done", None),
        ("./a-script-to-be-written.sh", None),
        (". env/bin/activate && absent-runner", None),
        ("absent-runner || true", None),
        ("echo 'unclosed", None),
    ],
)
def test_a_missing_program_is_named_only_when_that_is_certain(folder, command, program):
    assert missing_programs(command, [folder]) == program
