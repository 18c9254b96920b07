"""The commit that a worktree starts from, and what it leaves behind in the checkout."""

from collections.abc import Collection

from aiox_delegate.changes import baseline
from aiox_delegate.changes.working_state import stamp
from aiox_delegate.git import status
from aiox_delegate.git.runner import Git
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.run import Run, ref_folder
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Store

_UNCOMMITTED = "Uncommitted work at launch"


def starting_commit(store: Store, run: Run, git: Git, *, uncommitted: bool) -> str:
    head = git.resolve("HEAD")
    if head and not uncommitted:
        return head
    tree = baseline.survey_for(store, run, git).trees()[""]
    if head and tree == git.tree_of(head):
        return head
    return git.commit(tree, [head], _UNCOMMITTED)


def holds_uncommitted_work(git: Git, commit: str) -> bool:
    """Whether `starting_commit` made this commit, on top of the user's last one."""
    return git.text("cat-file", "commit", commit).endswith(f"\n\n{_UNCOMMITTED}")


def is_users_commit(run: Run, commit: str) -> bool:
    """In a batch, a task may start from what the executors of earlier tasks wrote."""
    return run.batch is None or Git.discover(run.checkout).is_ancestor(commit, "HEAD")


def checkout_stamp(store: Store, git: Git) -> str:
    return stamp(git, lambda path: is_own(store.home, git.root / path))


def left_behind(store: Store, git: Git, exempt: Collection[str]) -> tuple[str, ...]:
    """A warning, if the checkout holds work that a worktree made from HEAD will lack."""
    paths = (line.path for line in status.read(git, untracked="no"))
    missed = [path for path in paths if path not in exempt and not is_own(store.home, git.root / path)]
    if not missed:
        return ()
    return (f"work starts from HEAD, without your changes to {some(missed)}; --allow-dirty takes them in",)


def integrated_ref(batch: str) -> str:
    return f"{ref_folder(batch)}integrated"


def branch_head(git: Git, batch: str) -> str:
    """The commit from which a batch's next task starts."""
    head = git.resolve(integrated_ref(batch))
    if head is None:
        problem = f"the git refs that held the work of the batch {batch} are gone"
        raise RepositoryError(problem, "reject it, and start the batch again")
    return head
