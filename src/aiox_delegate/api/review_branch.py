"""Reviewing a change that was made without us, under the story and the configuration of its base."""

import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.attempt import plan_job, refuse_work, reserve_run, start_run
from aiox_delegate.attempt.plan_job import Plan
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.changes import baseline, observe, scratch_copy
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model import transitions
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Options, Turn
from aiox_delegate.project import load_config
from aiox_delegate.store.records import Store
from aiox_delegate.verdict import assess, read_change, review_run
from aiox_delegate.verdict.assess import Ruling


def review_branch(
    base: str, options: Options, ruling: Ruling | None = None, judge: str | None = None
) -> review_run.Reviewed:
    """Judges all that the work tree holds beyond the point where it left `base`."""
    workdir = (options.workdir or Path.cwd()).resolve()
    git, store = Git.discover(workdir), Store.near(workdir)
    tip = git.resolve(f"{base}^{{commit}}")
    fork = tip and git.text("merge-base", tip, "HEAD", ok=(0, 1, 128))
    if not (tip and fork):
        raise InputError(
            f"--base {base}: no such commit in HEAD's history", "fetch it; a shallow clone may need --unshallow"
        )
    planned = _plan_at(tip, store, git, workdir, options)
    job = planned.job
    prototype = replace(start_run.new_run(planned, store), kind="audit", provider="none")
    with store.lock_tree(git.root), reserve_run.reserved(store, prototype) as (record, run, lock):
        surveyed = observe.survey(store, run, git)
        now = observe.freeze(surveyed, record, run, job)
        top, tree = now.layers[""], git.tree_of(fork)
        differing = tuple(delta.path for delta in surveyed.checkout.diff({"": tree}, {"": top.tree}))
        start = replace(top, tree=tree, state=replace(top.state, head=fork))
        record.write("baseline", replace(now, layers=now.layers | {"": start}, recheck=differing, dirty=differing))
        record.write("job", job)
        record.write("turn", Turn())
        record.write("run", run)
        ended = transitions.branch_reviewed(run)
        seen = assess.observed(record, ended, observe.record_end(record, ended))
        evidence = read_change.read(record, ended, seen)
        evidence, result = assess.assess(record, evidence, ruling or Ruling(), judge=judge)
        record.apply(transitions.branch_reviewed)
        reviewed = review_run.conclude(record, evidence, result)
        baseline.forget(record)
    os.close(lock)
    return reviewed


def _plan_at(commit: str, store: Store, git: Git, workdir: Path, options: Options) -> Plan:
    trees = {"": git.tree_of(commit)}
    with scratch_copy.scratch(store, Checkout({"": git}), trees, None) as copy:

        def at_base(path: Path | None) -> Path | None:
            """The change could have loosened its own story. One that the base lacks is taken as it is."""
            if path is None or not path.resolve().is_relative_to(git.root):
                return path
            twin = copy.root / path.resolve().relative_to(git.root)
            if path.is_file() and not twin.exists():
                twin.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, twin)
            return twin if twin.exists() else path

        there = copy.root / workdir.relative_to(git.root)
        there.mkdir(parents=True, exist_ok=True)
        site = Site(there, Git.discover(there), load_config.load(there, copy.root))
        given = replace(options, story=at_base(options.story), prompt_file=at_base(options.prompt_file), force=True)
        planned = plan_job.plan(replace(given, sandbox="workspace-write", slug=options.slug or "review"), site)
        story = planned.story and git.root / os.path.relpath(planned.story, copy.root)
        here = Site(git.root / planned.site.workdir.relative_to(copy.root), git, site.project)
        planned = replace(
            planned,
            site=here,
            story=story if planned.story and planned.story.is_relative_to(copy.root) else planned.story,
        )
    refuse_work.require_delegable(planned)
    return planned
