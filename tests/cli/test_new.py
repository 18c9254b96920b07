import re

import pytest
from click.testing import CliRunner

from aiox_delegate.cli.commands import task_files
from aiox_delegate.model.errors import InputError
from aiox_delegate.tasks.formats import read


def run(*args):
    return CliRunner().invoke(task_files.new, args, catch_exceptions=False).stdout


@pytest.mark.parametrize("kind", task_files.TYPES)
def test_a_skeleton_is_no_work_until_it_is_filled(kind):
    (task,) = read(run(kind).encode(), "new.md")
    assert (task.format, task.state, task.warnings) == ("aidf-task", "draft", ())
    assert task.criteria + task.allowed + task.forbidden + task.forbidden_prose + task.checks == ()

    filled = re.sub(r"\[[^\]]{2,}\]", "`bin/go`", run(kind)).replace("Draft", "Ready")
    (task,) = read(filled.encode(), "new.md")
    assert (task.state, len(task.criteria)) == ("ready", 2)
    assert task.allowed == task.forbidden == task.checks == ("bin/go",)


def test_a_file_is_written_but_never_overwritten(tmp_path):
    path = tmp_path / "tasks/fix.md"
    assert run("bugfix", "-o", str(path)) == f"FILE={path}\n"
    with pytest.raises(InputError, match="exists"):
        run("docs", "-o", str(path))
    assert path.read_text() == run("bugfix")


def test_a_project_may_have_its_own(tmp_path, monkeypatch):
    (tmp_path / ".aiox/templates/tasks").mkdir(parents=True)
    (tmp_path / ".aiox/templates/tasks/docs.md").write_text("ours\n")
    monkeypatch.chdir(tmp_path)
    assert run("docs") == "ours\n"
