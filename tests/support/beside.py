"""What a user does in a repository beside a run."""

import os
import shutil

import pytest

from support.killing import ForkedProject

STRIPPING_FILTER = """git config filter.strip.clean "sed '/^OUT:/d'"; git config filter.strip.smudge cat"""
NUMBERED = "".join(f"n{number} = {number}\n" for number in range(12))


@pytest.fixture
def project(tmp_path):
    """The usual project, whose commands start quickly."""
    return ForkedProject(tmp_path)


def teammate(script):
    """A script in which someone else commits in a clone, `../mate`, that the user can pull from."""
    return f"(rm -rf ../mate; git clone -q . ../mate; cd ../mate; {script}; git add -A; git commit -qm theirs)"


def pull(script, how="--rebase --autostash"):
    return f"{teammate(script)}; git pull -q {how} ../mate HEAD"


def reject(project, run="last"):
    rejected = project.review(run, "--reject")
    assert rejected.code == 0, rejected
    return rejected.json


def restore(project, *arguments, run="last"):
    restored = project.delegate("restore", run, "--json", *arguments)
    assert restored.code == 0, restored
    return restored.json


def subjects(project, revision="HEAD"):
    return project.sh(f"git log --format=%s {revision} --").splitlines()


def all_objects(project):
    return project.sh("git cat-file --batch-all-objects --batch")


def from_outside(variable):
    """`.ci/run` sets these."""
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


def use_new_git(project):
    (project.bin / "git").unlink()
    (project.bin / "git").write_text(f'#!/bin/sh\nexec "{from_outside("NEW_GIT")}" "$@"\n')
    (project.bin / "git").chmod(0o755)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path=os.defpath), reason=f"needs {program}")
