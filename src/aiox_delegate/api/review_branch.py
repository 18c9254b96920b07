"""Reviewing a branch that was made without us, under the stories and the configuration of its base."""

import os
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.api import branch_contract
from aiox_delegate.api.branch_contract import Contract
from aiox_delegate.attempt import reserve_run, start_run
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.changes import baseline, observe, scratch_copy
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git, split
from aiox_delegate.model import transitions
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Job, Options, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.project import load_config
from aiox_delegate.store.own_writes import is_report
from aiox_delegate.store.records import Record, Store
from aiox_delegate.stories.branch_stories import Branch
from aiox_delegate.verdict import assess, read_change, remarks, review_run
from aiox_delegate.verdict.assess import Ruling


def review_branch(
    base: str, options: Options | None = None, ruling: Ruling | None = None, judge: str | None = None
) -> review_run.Reviewed:
    """Judges all that the work tree holds beyond the point where it left `base`."""
    options = options or Options()
    workdir = (options.workdir or Path.cwd()).resolve()
    git, store = Git.discover(workdir), Store.near(workdir)
    tip, fork = _tip_and_fork(git, base)
    contract = _contract(store, git, tip, fork, replace(options, workdir=workdir))
    prototype = replace(start_run.new_run(contract.plan, store), kind="audit", provider="none")
    with store.lock_tree(git.root), reserve_run.reserved(store, prototype) as (record, run, lock):
        _record_start(record, run, contract.plan.job, git, fork)
        record.write(remarks.DOCUMENT, contract.remarks)
        ended = transitions.branch_reviewed(run)
        seen = assess.observed(record, ended, _record_end(record, ended, git))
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


def _contract(store: Store, git: Git, tip: str, fork: str, options: Options) -> Contract:
    """It is made in a scratch copy of the base, and its paths are then led back to the work tree."""
    with scratch_copy.scratch(store, Checkout({"": git}), {"": git.tree_of(tip)}, None) as copy:
        there = copy.root / (options.workdir or git.root).relative_to(git.root)
        there.mkdir(parents=True, exist_ok=True)
        site = Site(there, Git.discover(there), load_config.load(there, copy.root))
        contract = branch_contract.contract_of(_branch(git, fork, copy.root), site, options)
    plan, story = contract.plan, contract.plan.story
    if story and story.is_relative_to(copy.root):
        story = git.root / story.relative_to(copy.root)
    here = Site(git.root / plan.site.workdir.relative_to(copy.root), git, site.project)
    return replace(contract, plan=replace(plan, site=here, story=story))


def _branch(git: Git, fork: str, base_root: Path) -> Branch:
    @cache
    def at_fork(path: str) -> bytes | None:
        return git("cat-file", "blob", f"{fork}:{path}", ok=(0, 128)) or None

    changed = split(git("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", fork, "--"))
    changed += _untracked(git)
    log = git.text("log", "--no-show-signature", "--no-merges", "--format=%s", f"{fork}..HEAD", "--")
    # In a pull request's job, HEAD is detached and the runner names the branch.
    name = git.text("branch", "--show-current") or os.environ.get("GITHUB_HEAD_REF", "")
    return Branch(
        root=git.root, base_root=base_root, at_fork=at_fork, changed=changed, name=name, subjects=log.splitlines()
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


def _record_end(record: Record, run: Run, git: Git) -> Snapshot | None:
    """The reports that a review wrote into the work tree are no part of the branch."""
    end = observe.record_end(record, run)
    reports = [path for path in _untracked(git) if is_report(record.store.home, git.root / path)]
    if end is None or not reports:
        return end
    end = replace(end, own=(*end.own, *reports))
    record.write("end", end)
    return end


def _untracked(git: Git) -> list[str]:
    return split(git("ls-files", "-z", "--others", "--exclude-standard"))
