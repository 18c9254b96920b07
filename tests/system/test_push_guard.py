import json
import os
import subprocess

import pytest

from aiox_delegate.model.change import RepoState
from aiox_delegate.system.git import repo_state

SPELLINGS = ["git@host.invalid:a/b.git", "https://host.invalid/a/b", "ssh://git@host.invalid/a/b.git"]


@pytest.mark.parametrize("remote", SPELLINGS)
def test_a_hosted_remote_is_closed_under_each_of_its_names(project, remote):
    state = RepoState(head=None, branch=None, facts={"config local remote.o.url": json.dumps([remote])}, conversion={})
    guard = repo_state.push_guard_environment({"": state}, project.root, project.root)

    def push_url(url):
        project.sh(f"git config remote.asked.url {url}")
        asked = ["git", "remote", "get-url", "--push", "asked"]
        return os.fsdecode(subprocess.check_output(asked, cwd=project.root, env=project.env | guard))

    assert all(push_url(url).startswith("aiox-delegate-forbids") for url in SPELLINGS)
    assert push_url("https://host.invalid/c/d") == "https://host.invalid/c/d\n"
