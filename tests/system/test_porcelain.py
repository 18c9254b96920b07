import subprocess
import sys

import pytest

from aiox_delegate.system.git.runner import Git


def repository(folder, *options):
    script = """git init -q -b main "$@"; git config user.name T; git config user.email t@example.invalid
    git commit -qm first --allow-empty; git branch base; mkdir app; echo 1 > 'app/café "a"'; echo 1 > top
    git add -A; git commit -qm second -m 'Line: 2'; git update-ref refs/aiox/r/saved HEAD; git remote add hub ../hub"""
    folder.mkdir()
    subprocess.run(["sh", "-ec", script, "sh", *options], cwd=folder, check=True)
    return Git.discover(folder)


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_refs_and_history_are_read_whatever_the_hash(tmp_path, hashes):
    git = repository(tmp_path / "repo", f"--object-format={hashes}")
    git("config", "i18n.logOutputEncoding", "UTF-16")
    porcelain, first = git.porcelain, git.resolve("base")
    assert (porcelain.first_commit(), porcelain.fork_from("base"), porcelain.is_shallow()) == (first, first, False)
    assert (porcelain.refs_under("refs/aiox"), porcelain.remotes()) == (["refs/aiox/r/saved"], ["hub"])
    assert porcelain.subjects_since(first) == ["second"]
    assert porcelain.messages_since(first) == {git.resolve("HEAD"): "second\n\nLine: 2\n"}
    assert porcelain.latest_changes("app", 5) == [("second", ['café "a"'])]


def test_a_callers_locations_are_dropped(tmp_path, monkeypatch):
    root = repository(tmp_path / "repo").root
    for name in ("GIT_DIR", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"):
        monkeypatch.setenv(name, str(tmp_path / "elsewhere"))
    assert Git.discover(root).porcelain.subjects_since("base") == ["second"]


def test_hooks_are_off(tmp_path):
    git = repository(tmp_path / "repo")
    hook = git.git_dir / "hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    hook.chmod(0o755)
    git.porcelain._git.update_ref("refs/heads/new", "HEAD")
    assert git.resolve("new") and not (tmp_path / "ran").exists()


def test_a_launch_and_status_do_not_import_gitpython():
    program = """import sys; from aiox_delegate.cli.main import load_command
load_command("launch"), load_command("status"), load_command("review")
sys.exit("git" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
