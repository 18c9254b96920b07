import io
import tempfile

import pytest

from aiox_delegate.model.change import Delta
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.git import patch
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from support.reviewing import private_key


@pytest.mark.parametrize("block", [1, 70, 333, 1000, 1 << 20])
def test_pieces_are_the_patch_and_never_split_a_key(monkeypatch, block):
    monkeypatch.setattr(patch, "_BLOCK", block)
    added = "".join(f"+{line}\n" for line in f"x\n{private_key(1)}diff --git a/x b/x\n{private_key(2)}".splitlines())
    parts = {name: f"diff --git a/{name} b/{name}\n{added}".encode() for name in ("a", "b")}
    file = io.BytesIO(b"".join(parts.values()))
    found = list(patch.pieces(file, list(parts)))
    assert {name: b"".join(text for path, text in found if path == name) for name in parts} == parts
    clean = io.BytesIO()
    assert Redactor().copy_patch(None, [Delta(name, None, None) for name in parts], file, clean) == {"a", "b"}
    lines = clean.getvalue().splitlines()
    assert len(lines) == len(file.getvalue().splitlines())
    assert {line for line in lines if b"diff --git" not in line} == {b"+x", b"+[redacted]"}


@pytest.mark.parametrize("block", [1, 50, 1 << 20])
def test_counts_are_those_of_git_and_the_patch_applies(project, monkeypatch, block):
    monkeypatch.setattr(patch, "_BLOCK", block)
    project.commit({"dashes": "-- a/x\n-\n", "becomes a link": "a\nb\n", "binary": b"\0"})
    project.write({"dashes": "++ b/x\n@@ -1 +1 @@\nGIT binary patch\r+", "binary": b"\0\n+", "empty": ""})
    project.sh("ln -sf dashes 'becomes a link'; chmod +x README.md; git rm -qr billing; git add -A; git commit -qm x")
    listed = (line.split("\t") for line in project.sh("git diff --no-renames --numstat HEAD~ HEAD").splitlines())
    expected = {path: None if added == "-" else (int(added), int(removed)) for added, removed, path in listed}
    with tempfile.TemporaryFile() as file:
        assert patch.write(Checkout({"": Git.discover(project.root)}), {"": "HEAD~"}, {"": "HEAD"}, file) == expected
        file.seek(0)
        assert project.call("git", "apply", "--index", "-R", stdin=file.read()).code == 0
    assert project.sh("git diff HEAD~") == ""
