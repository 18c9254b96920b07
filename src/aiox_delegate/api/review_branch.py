"""Reviewing a branch that was made without us, under the stories and the configuration of its base."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.api import branch_contract
from aiox_delegate.api.branch_contract import Contract
from aiox_delegate.attempt import reserve_run, start_run
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.changes import baseline, observe, scratch_copy
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.merge import merge
from aiox_delegate.git.runner import Git, split
from aiox_delegate.model import transitions
from aiox_delegate.model.change import Baseline, Snapshot
from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.job import Job, Options, Turn
from aiox_delegate.model.review import Finding
from aiox_delegate.model.run import Run
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.project import load_config
from aiox_delegate.store.own_writes import is_own, is_report
from aiox_delegate.store.records import Record, Store
from aiox_delegate.stories.branch_stories import Branch
from aiox_delegate.verdict import assess, read_change, remarks, review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.remarks import Remarks


def review_branch(
    base: str, options: Options | None = None, ruling: Ruling | None = None, judge: str | None = None
) -> review_run.Reviewed:
    """Judges what the work tree would add to `base` if it were merged now."""
    options = options or Options()
    workdir = (options.workdir or Path.cwd()).resolve()
    git, store = Git.discover(workdir), Store.near(workdir)
    tip, fork = _tip_and_fork(git, base)
    settings = _callers_settings(store, git, tip, workdir)
    contract = _contract(store, git, tip, fork, replace(options, workdir=workdir), settings)
    prototype = replace(start_run.new_run(contract.plan, store), kind="audit", provider="none")
    with store.lock_tree(git.root), reserve_run.reserved(store, prototype) as (record, run, lock):
        _record_start(record, run, contract.plan.job, git, fork)
        ended = transitions.branch_reviewed(run)
        end = _record_end(record, ended, git, settings)
        end, said = _onto_the_tip(record, ended, git, end, tip, fork) if tip != fork else (end, Remarks())
        if settings:
            said = replace(said, notes=(*said.notes, f"the settings come from your uncommitted {some(settings)}"))
        notes, findings = contract.remarks.notes + said.notes, contract.remarks.findings + said.findings
        record.write(remarks.DOCUMENT, Remarks(notes, findings))
        seen = assess.observed(record, ended, end)
        evidence = read_change.read(record, ended, seen)
        evidence, result = assess.assess(record, evidence, ruling or Ruling(), judge=judge)
        record.apply(transitions.branch_reviewed)
        reviewed = review_run.conclude(record, evidence, result)
        baseline.forget(record)
    os.close(lock)
    return reviewed


def _tip_and_fork(git: Git, base: str) -> tuple[str, str]:
    """The base's commit, and the commit at which the branch left it."""
    tip = git.resolve(f"{base}^{{commit}}")
    fork = tip and git.text("merge-base", tip, "HEAD", ok=(0, 1, 128))
    if tip and fork:
        return tip, fork
    name = base.removeprefix("origin/")
    fetch = f"origin +refs/heads/{name}:refs/remotes/origin/{name}"
    problem = f"--base {base}: {'it has no merge base with HEAD' if tip else 'no such commit'}"
    if git.text("rev-parse", "--is-shallow-repository") == "true":
        hint = f"run `git fetch --unshallow {fetch}`, or give actions/checkout `fetch-depth: 0`"
        raise InputError(f"{problem} in this shallow clone", hint)
    if tip:
        raise InputError(problem, "name the branch that this one was made from")
    if git.resolve(f"refs/remotes/origin/{base}"):
        raise InputError(problem, f"did you mean origin/{base}?")
    raise InputError(problem, f"check the name, or run `git fetch {fetch}`")


def _callers_settings(store: Store, git: Git, tip: str, workdir: Path) -> list[str]:
    """Configuration that no commit brings: a file that is not in git at all, or what `init` has just written."""
    found = []
    for folder in (workdir, *workdir.parents):
        file = folder / load_config.OWN_FILE
        if not folder.is_relative_to(git.root) or not file.is_file():
            continue
        path = str(file.relative_to(git.root))
        is_in_git = git.resolve(f"{tip}:{path}") or git.resolve(f"HEAD:{path}")
        if not is_in_git or (is_own(store.home, file) and not git.succeeds("diff", "--quiet", "HEAD", "--", path)):
            found.append(path)
    return found


def _contract(store: Store, git: Git, tip: str, fork: str, options: Options, settings: Sequence[str]) -> Contract:
    """It is made in a scratch copy of the base, and its paths are then led back to the work tree."""
    with scratch_copy.scratch(store, Checkout({"": git}), {"": git.tree_of(tip)}, None) as copy:
        there = copy.root / (options.workdir or git.root).relative_to(git.root)
        there.mkdir(parents=True, exist_ok=True)
        for path in settings:
            write_atomic(copy.root / path, (git.root / path).read_bytes())
        site = Site(there, Git.discover(there), load_config.load(there, copy.root))
        contract = branch_contract.contract_of(_branch(store, git, fork, copy.root, settings), site, options)
    plan, story = contract.plan, contract.plan.story
    if story and story.is_relative_to(copy.root):
        story = git.root / story.relative_to(copy.root)
    here = Site(git.root / plan.site.workdir.relative_to(copy.root), git, site.project)
    return replace(contract, plan=replace(plan, site=here, story=story))


def _branch(store: Store, git: Git, fork: str, base_root: Path, settings: Sequence[str]) -> Branch:
    @cache
    def at_fork(path: str) -> bytes | None:
        return git("cat-file", "blob", f"{fork}:{path}", ok=(0, 128)) or None

    changed = split(git("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", fork, "--"))
    new_files = _new_files(git)
    set_aside = {*settings, *_written_by_us(store, git, new_files)}
    log = git.text("log", "--no-show-signature", "--no-merges", "--format=%s", f"{fork}..HEAD", "--")
    # In a pull request's job, HEAD is detached and the runner names the branch.
    name = git.text("branch", "--show-current") or os.environ.get("GITHUB_HEAD_REF", "")
    return Branch(
        root=git.root,
        base_root=base_root,
        at_fork=at_fork,
        changed=[path for path in dict.fromkeys((*changed, *new_files)) if path not in set_aside],
        new_files=new_files,
        name=name,
        subjects=log.splitlines(),
    )


def _record_start(record: Record, run: Run, job: Job, git: Git, fork: str) -> None:
    """Records the fork as if a run had been launched there."""
    surveyed = baseline.survey_for(record.store, run, git)
    now = baseline.freeze(surveyed, record, run, job)
    top, tree = now.layers[""], git.tree_of(fork)
    differing = tuple(delta.path for delta in surveyed.checkout.diff({"": tree}, {"": top.tree}))
    start = replace(top, tree=tree, state=replace(top.state, head=fork))
    record.write("baseline", replace(now, layers=now.layers | {"": start}, recheck=differing, dirty=differing))
    record.write("job", job)
    record.write("turn", Turn())
    record.write("run", run)


def _record_end(record: Record, run: Run, git: Git, settings: Sequence[str]) -> Snapshot:
    end = observe.record_end(record, run)
    assert end
    end = replace(end, own=(*end.own, *settings, *_written_by_us(record.store, git, _new_files(git))))
    record.write("end", end)
    return end


def _written_by_us(store: Store, git: Git, new_files: Sequence[str]) -> list[str]:
    """A review's reports, and the skills that `init` writes, are no part of the branch."""
    skills = [path for path in new_files if path.endswith("/SKILL.md") and is_own(store.home, git.root / path)]
    return [*skills, *(path for path in new_files if is_report(store.home, git.root / path))]


def _onto_the_tip(record: Record, run: Run, git: Git, end: Snapshot, tip: str, fork: str) -> tuple[Snapshot, Remarks]:
    """The base has moved on. Its tip becomes the baseline, and the merge becomes the tree under review."""
    tree, conflicts = _merged(git, end.trees[""], tip, fork)
    if conflicts:
        problem = f"the branch conflicts with the base in {some(conflicts)}, so what would land was not checked"
        problem += "; merge the base into it, or rebase it"
        finding = Finding("repository", conflicts[0], problem, "open", rule="conflict", doubt=True)
        return end, Remarks(findings=(finding,))
    start = record.read("baseline", Baseline)
    top = replace(start.layers[""], tree=git.tree_of(tip))
    record.write("baseline", replace(start, layers=start.layers | {"": top}))
    end = replace(end, trees=end.trees | {"": tree})
    git.set_refs({run.ref("baseline"): top.tree, run.ref("result"): tree})
    record.write("end", end)
    return end, Remarks(("the base has moved on, so the branch is reviewed and checked as merged into it",))


def _merged(git: Git, tree: str, tip: str, fork: str) -> tuple[str, tuple[str, ...]]:
    """The tree that would land, and the paths that conflict."""
    checkout = Checkout({"": git})
    merged = merge(checkout, checkout.diff_one("", fork, tip), checkout.diff_one("", fork, tree))
    if not merged.conflicts:
        return git.overlay(git.tree_of(tip), merged.entries), ()
    # Git's own merge follows renames too, but only from 2.38 can it do so without a work tree.
    commit = git.commit(tree, [git.resolve("HEAD")], "Branch under review")
    answer = git.text("merge-tree", "--write-tree", tip, commit, ok=(0, 1, 128, 129)).splitlines()
    return (answer[0], ()) if len(answer) == 1 else (tree, merged.conflicts)


def _new_files(git: Git) -> list[str]:
    """Those that no commit holds yet."""
    staged = split(git("diff-index", "--cached", "--name-only", "-z", "--diff-filter=A", "HEAD", "--"))
    return [*staged, *split(git("ls-files", "-z", "--others", "--exclude-standard"))]
