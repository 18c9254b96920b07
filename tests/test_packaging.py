"""Installed as a user would, both commands work outside the checkout, with their templates."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.project import EDIT, STORY

TOP = Path(__file__).parent.parent


def run(*argv, cwd=None):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def source(tmp_path):
    """The working files, as a repository of their own."""
    copy = tmp_path / "source"
    for folder in ("src", "templates"):
        shutil.copytree(TOP / folder, copy / folder)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(TOP / name, copy)
    run(
        "sh",
        "-ec",
        "git init -q; git add -A; git -c user.name=t -c user.email=t@example.invalid commit -qm t",
        cwd=copy,
    )
    return copy


@pytest.mark.parametrize("route", ["a wheel built from the sdist", "a git URL"])
def test_install(project, source, tmp_path, route):
    wanted = f"git+{source.as_uri()}"
    if "wheel" in route:
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", source)
        [wanted] = (tmp_path / "dist").glob("*.whl")
    target = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", target)
    # The dependencies are borrowed, so that no registry is needed. The checkout itself is not on this path.
    [packages] = target.glob("lib/*/site-packages")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path / "wheels", wanted)
    run(sys.executable, "-m", "pip", "--python", target, "install", "--no-deps", *(tmp_path / "wheels").iterdir())
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    for name in ("aiox-delegate", "aiox-review"):
        (project.bin / name).unlink()
        (project.bin / name).symlink_to(target / "bin" / name)
    located = "from aiox_delegate.system.read_input import SHIPPED; print(SHIPPED)"
    assert project.call(target / "bin/python", "-c", located).out.startswith(str(packages))
    project.sh("git rm -qr .aiox; git commit -qm off")
    assert project.delegate("init", "--agent", "codex").code == 0 and project.delegate("new", "bugfix").code == 0
    assert project.accept(project.run(EDIT), "--html").code == 0 and "[x] AC1" in project.read(STORY)


def test_no_group_is_repeated_possessively():
    """Python before 3.11.5, which Debian 12 ships, matches those wrongly. `(?>(?:…)*)` is safe."""
    files = list((TOP / "src").rglob("*.py"))
    assert (
        files and [path.name for path in files if re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,{}]+)\+", path.read_text())] == []
    )
