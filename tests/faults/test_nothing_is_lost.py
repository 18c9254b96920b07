"""Whatever the user does beside a run, all that they wrote stays in place or can be restored, and no secret leaks.

Each thing that the user writes is a numbered mark. AIOX_LONG_EXAMPLES sets how many sequences are tried.
"""

import os
import re
import shlex
import shutil
import tempfile
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from aiox_delegate.model.change import KeptFile
from aiox_delegate.store.records import Store
from aiox_delegate.tree import safekeeping
from support.beside import NUMBERED, STRIPPING_FILTER, teammate
from support.killing import ForkedProject
from support.project import TASK
from support.reviewing import files, made_up

pytestmark = pytest.mark.slow

MARK = r"mark-\d+-end"
NOTES = "NOTES.md"  # The user edits this file only while no executor works, so there is no doubt whose it is.

# In each of the user's actions, MARK stands for a new mark and SECRET for a new secret.
ANY_TIME = {
    "edit in scope": "sed -i '3a MARK' shop/price.py",
    "edit the same lines": "echo MARK >> shop/price.py",
    "edit out of scope": "echo MARK >> README.md",
    "new file": "echo MARK > shop/MARK.py",
    "edit a protected file": "echo '# MARK' >> .env; echo MORE_TOKEN=SECRET >> .env",
    "edit a filtered file": "echo 'OUT: MARK' >> shop/n.nb",
    "stage": "echo MARK >> shop/tax.py; git add shop/tax.py; sed -i /MARK/d shop/tax.py",
    "commit": "echo MARK >> README.md; git commit -qam MARK",
    "stash": "echo MARK >> README.md; git stash -q -- README.md",
    "pull": f"{teammate('sed -i 1iMARK shop/price.py')}; git pull -q --rebase --autostash ../mate HEAD",
    "work in another worktree": """git worktree add -q --force build/side -b side-MARK || true; cd build/side
        git switch -qc next-MARK; echo MARK >> README.md; git commit -qam 'kept MARK'; echo '# MARK' >> .env
        git switch -q --detach""",
}
BETWEEN_RUNS = {
    "edit notes": f"echo MARK >> {NOTES}",
    "commit notes": f"echo MARK >> {NOTES}; git commit -qm 'kept MARK' {NOTES}",
    "pop a stash": "git stash pop -q",
    "switch": "git switch -qm other",
    "switch back": "git rebase --abort || git switch -qm main",
    "rebase": "git rebase -q --autostash other",
    "stop in a rebase": "git rebase -q --autostash -x false other",
}
WORK = {
    "edit": "echo work >> shop/price.py; echo cell >> shop/n.nb",
    "commit": "echo work >> shop/tax.py; git commit -qm work shop/tax.py",
    "breach": "echo work >> billing/ledger.py; echo work > shop/new.py",
    "paste a secret": "grep _TOKEN ROOT/.env | tail -n 1 | cut -d= -f2 >> shop/pasted.py",
}
actions = st.lists(st.sampled_from([*ANY_TIME, *BETWEEN_RUNS]), max_size=3)
meanwhile = st.lists(st.sampled_from(list(ANY_TIME)), max_size=2)
work = st.sampled_from(list(WORK))


class BesideARun(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.project = project = ForkedProject(self.folder)
        self.numbers, self.secrets = count(1), []
        self.run, self.is_undecided, self.has_pasted = None, False, False
        project.sh(STRIPPING_FILTER)
        project.write({".env": self.filled("API_TOKEN=SECRET\n"), ".gitattributes": "*.nb filter=strip\n"})
        project.commit({"shop/price.py": NUMBERED, "shop/n.nb": self.filled("cell\nOUT: MARK\n"), NOTES: "notes\n"})
        project.sh("git switch -qc other; sed -i 1iother shop/price.py; git commit -qam other; git switch -q main")

    def teardown(self):
        crashes = [log.read_text() for log in self.project.root.glob(".git/aiox/runs/*/supervisor.log")]
        shutil.rmtree(self.folder, ignore_errors=True)
        assert not "".join(crashes)

    @initialize(work=work, meanwhile=meanwhile, before=actions, in_worktree=st.booleans())
    def first_launch(self, before, work, meanwhile, in_worktree):
        self.launch(before, work, meanwhile, in_worktree)

    @precondition(lambda self: not self.is_undecided)
    @rule(before=actions, work=work, meanwhile=meanwhile, in_worktree=st.booleans())
    def launch(self, before, work, meanwhile, in_worktree):
        self.script(work, meanwhile)
        place = ["--worktree"] if in_worktree else []
        self.started(self.command(before, "aiox-delegate", *TASK, "--allow-dirty", "--foreground", *place, runs=True))

    @precondition(lambda self: self.is_undecided)
    @rule(before=actions, work=work, meanwhile=meanwhile, roll_back=st.booleans())
    def iterate(self, before, work, meanwhile, roll_back):
        self.script(work, meanwhile)
        back = ["--from", "0"] if roll_back else []
        self.started(self.command(before, "aiox-delegate", "iterate", self.run, "--foreground", *back, runs=True))

    @precondition(lambda self: self.is_undecided)
    @rule(before=actions, commit=st.booleans())
    def accept(self, before, commit):
        self.command(before, "aiox-review", self.run)
        options = ["--attest", "all", *(["--commit"] if commit else [])]
        self.is_undecided = self.command([], "aiox-review", self.run, "--accept", *options).code != 0

    @precondition(lambda self: self.is_undecided)
    @rule(before=actions, then_restore=st.booleans())
    def reject(self, before, then_restore):
        self.act(before)
        on_disk = files(self.project.root)
        rejected = self.command([], "aiox-review", self.run, "--reject")
        self.is_undecided = rejected.code != 0
        if self.is_undecided:
            assert rejected.code == 4 and files(self.project.root) == on_disk, rejected
        elif then_restore and "KEPT=" in rejected.out:
            assert self.command([], "aiox-delegate", "restore", self.run).code == 0
            assert on_disk.items() <= files(self.project.root).items()

    @rule(before=actions)
    def gc(self, before):
        assert self.command(before, "aiox-delegate", "gc", "--older-than", "0").code == 0

    def started(self, result):
        if "RUN_DIR=" in result.out:
            self.run, self.is_undecided = result["RUN_DIR"], True

    def filled(self, script):
        number = next(self.numbers)
        if "SECRET" in script:
            self.secrets.append(f"{made_up(20, number)}7q")
            script = script.replace("SECRET", self.secrets[-1])
        return script.replace("MARK", f"mark-{number}-end")

    def act(self, names):
        """Git may refuse an action, or stop in a conflict. The tool has to cope with that too."""
        for name in names:
            self.project.call("sh", "-ec", self.filled((ANY_TIME | BETWEEN_RUNS)[name]))

    def script(self, work, meanwhile):
        """The tool cannot tell the user's actions from the executor's, so the executor's script makes both."""
        self.has_pasted |= work == "paste a secret"
        root = shlex.quote(str(self.project.root))
        steps = [f"cd {root}; {self.filled(ANY_TIME[name])}" for name in meanwhile]
        steps.append(WORK[work].replace("ROOT", root))
        # The tool's part ends here, so what this script's own git commands destroy is not held against it.
        first = f'cd {root}; {self.search_script()} > "$STAGE/found"'
        self.project.script("\n".join(f"sh -ec {shlex.quote(step)} || true" for step in (first, *steps)))

    def command(self, before, *argv, runs=False):
        """Runs one of the tool's commands, and checks the promises on it."""
        self.act(before)
        marks, notes, commits = self.marks(), self.notes(), self.kept_commits()
        found = self.project.stage / "found"
        found.unlink(missing_ok=True)
        result = self.project.call(*argv)
        if runs and found.exists():
            after = set(re.findall(MARK, found.read_text(errors="replace"))) | self.restorable_marks()
        else:
            after = self.marks()
            assert notes <= self.notes() or "restore" in argv, result
            assert commits <= self.kept_commits(), result
        assert marks <= after, (marks - after, result)
        self.check_secrets(result)
        return result

    def search_script(self):
        """Prints the work trees, the index, and all that a ref or a stash leads to."""
        tips = "$(git stash list --format=%H)"
        ids = f"git rev-list --all --indexed-objects --objects --no-object-names {tips}"
        on_disk = "grep -rhs --exclude-dir=.git --exclude-dir=.aiox mark- ."
        return f"({on_disk} || true; {ids} | git cat-file --batch)"

    def marks(self):
        return set(re.findall(MARK, self.project.sh(self.search_script()))) | self.restorable_marks()

    def restorable_marks(self):
        store, found = Store(self.project.root / ".git/aiox"), set()
        for record in map(store.record, store.names()):
            for kept in safekeeping.ledger(record):
                if isinstance(kept, KeptFile) and kept.kind == "file":
                    found.update(re.findall(MARK, safekeeping.copy_of(record, kept).read_text(errors="replace")))
        return found

    def notes(self):
        return set(re.findall(MARK, self.project.read(NOTES)))

    def kept_commits(self):
        """The commits that the user made between runs or in another worktree. They must stay on their branches."""
        return set(self.project.sh("git log --branches --grep=^kept --format=%s").splitlines())

    def check_secrets(self, result):
        project = self.project
        texts = [result.out, result.err, *(call.prompt for call in project.calls)]
        texts += [file.read_text(errors="replace") for file in project.root.glob(".aiox/external-runs/*/*.*")]
        ours = project.sh("git log --branches --patch --unified=0 --grep=^Delegated-Run:")
        texts += [line for line in ours.splitlines() if not line.startswith(("-", "@@"))]
        if not self.has_pasted:
            texts.append(project.sh("git cat-file --batch-all-objects --batch"))
        assert [secret for secret in self.secrets if any(secret in text for text in texts)] == []


TestBesideARun = BesideARun.TestCase
TestBesideARun.settings = settings(
    max_examples=int(os.environ.get("AIOX_LONG_EXAMPLES", "6")),
    stateful_step_count=6,
    suppress_health_check=list(HealthCheck),
)
