"""Tables of executor behaviours, and a view of a repository that owes nothing to the code under test."""

import os
import random
import stat
import string
from dataclasses import dataclass
from pathlib import Path

from support.project import TASK

PRICE, TAX, LEDGER = "shop/price.py", "shop/tax.py", "billing/ledger.py"
_LEFT_ALONE = (".git", ".aiox/external-runs", "node_modules", "build")
_GIT_STATE = """
git status --porcelain=v2 --untracked-files=no; git ls-files --stage -v
git rev-parse -q --verify HEAD || true; git symbolic-ref -q HEAD || true
git for-each-ref refs/heads refs/tags refs/replace; git stash list --format='%H %gs'
git config --list --show-scope | grep -v 'submodule\\.\\|extensions\\.\\|formatversion' | sort
cd "$(git rev-parse --git-dir)"; ls -d MERGE_HEAD CHERRY_PICK_HEAD rebase-merge 2>/dev/null || true
"""


@dataclass(frozen=True)
class Case:
    """`script` is the executor, after the user's `before`. The paths are those that the review must name."""

    script: str
    paths: tuple = ()
    before: str = "true"
    options: tuple = ()

    def run(self, project):
        """Gives the run, and the repository's state at its launch."""
        project.sh(self.before)
        start = state(project)
        return project.run(self.script, "--allow-dirty", *self.options), start


def case(script, *paths, before="true", options=()):
    return Case(script, paths, before, options)


def files(root, leave_out=_LEFT_ALONE):
    """Each file's permissions and bytes, or each link's target."""
    found = {}
    for folder, folders, names in os.walk(root):
        here = Path(folder)
        folders[:] = [
            name
            for name in folders
            if name not in (".git", "__pycache__") and str((here / name).relative_to(root)) not in leave_out
        ]
        for path in (here / name for name in (*names, *folders) if name != ".git"):
            if path.is_symlink():
                found[str(path.relative_to(root))] = ("link", os.readlink(path))
            elif path.is_file() and path.suffix != ".log":
                found[str(path.relative_to(root))] = (stat.S_IMODE(path.stat().st_mode), path.read_bytes())
    return found


def state(project):
    common = project.root / project.sh("git rev-parse --git-common-dir").strip()
    return {
        "files": files(project.root),
        "git": project.sh(_GIT_STATE).splitlines(),
        "hooks": files(common / "hooks"),
        "info": {name: file for name, file in files(common / "info").items() if name != "refs"},
    }


def assert_reject_restores(project, run, start):
    rejected = project.review(run, "--reject")
    assert rejected.code == 0, rejected
    after = state(project)
    for part in start:
        assert after[part] == start[part], (part, start[part], after[part], rejected.json["notes"])
    return rejected


def delegate_from(project, folder, script, *options):
    """Launches in another folder of the repository, or another work tree of it, under the usual task."""
    project.script(script)
    ended = project.delegate("codex", *TASK, "--foreground", *options, cwd=folder)
    assert ended.code == 0, ended
    return ended["RUN_DIR"]


def made_up(length, seed=0, alphabet=string.ascii_letters + string.digits):
    """Made at run time, so that no scanner takes this project's tests for a leak."""
    return "".join(random.Random(seed).choices(alphabet, k=length))


def private_key(seed, lines=12):
    """The first line is the same in all keys of one type, as in real ones."""
    body = [made_up(64, "type"), *(made_up(64, f"{seed} {number}") for number in range(lines))]
    return "\n".join([f"-----BEGIN {'PRIVATE'} KEY-----", *body, f"-----END {'PRIVATE'} KEY-----", ""])
