"""One pass over the checklist: what is mechanical first, then what has to be run, then what has to be judged."""

import tempfile
from collections.abc import Iterator
from types import TracebackType

from msgspec.structs import replace

from aiox_delegate.calls import run_check
from aiox_delegate.changes import observe
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence import split_change
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.git import patch
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.errors import InputError, ProviderMissingError
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.review import (
    Change,
    Judgement,
    Outcome,
    Review,
    Rulings,
    Trials,
    settle,
    settle_criterion,
    verdict_of,
)
from aiox_delegate.model.run import Run
from aiox_delegate.project import propose_checks
from aiox_delegate.reports import prompts
from aiox_delegate.store import redactor, run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import added_secrets
from aiox_delegate.verdict.items import checks, criteria, execution, repository, scope, story_state, tests, traceability

GATES = (scope, story_state, repository)  # Nothing is run on work that fails one of these.


class Assessment:
    """`review` can be asked again under other rulings; what was run is kept while the tree stays as it is."""

    def __init__(self, record: Record, run: Run, *, now: Snapshot | None = None, rerun: bool = False) -> None:
        self.record, self.run = record, run
        self.job = record.read("job", Job)
        self.trials = record.get("trials", Trials) or Trials()
        self.patch = tempfile.TemporaryFile()  # noqa: SIM115
        self.has_asked = False
        self.private = run_check.private_values(record)
        self.seen = observe.observe(record, run, self.job, self.trials, now)
        self._read_change()
        if (rerun or not self._trials_hold()) and not self._is_out_of_reach():
            self.trials = replace(self.trials, trees=None, checks=(), proof=None)

    def __enter__(self) -> "Assessment":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.patch.close()

    def _is_out_of_reach(self) -> bool:
        if self.seen is None:
            return self.run.in_worktree or self.run.decision is not None or observe.is_displaced(self.record, self.run)
        return observe.is_out_of_reach(self.record, self.run)

    def _trials_hold(self) -> bool:
        if self.seen is None or self.trials.trees is None or any(each.unconfinable for each in self.trials.checks):
            return False
        ours = {*self.seen.now.own, self.job.story_path}
        return all(delta.path in ours for delta in self.seen.checkout.diff(self.trials.trees, self.seen.now.trees))

    def _read_change(self) -> None:
        self.patch.seek(0)
        self.patch.truncate()
        seen = self.seen
        self.counts = patch.write(seen.checkout, seen.baseline.trees, seen.trees, self.patch) if seen else {}
        self.split = split_change.survey(seen) if seen else None
        self.gates = [gate.judge(self._evidence()) for gate in GATES]
        self.has_secrets = any(
            added_secrets.ADDED in finding.message for gate in self.gates for finding in gate.findings
        )

    def _evidence(self, held_back: str | None = None) -> Evidence:
        judgement = self.trials.judgement
        is_current = judgement and self.seen and judgement.trees == self.seen.trees
        trials = self.trials if is_current else replace(self.trials, judgement=None)
        return Evidence(
            run=self.run,
            job=self.job,
            seen=self.seen,
            patch=self.patch,
            private_values=self.private,
            trials=replace(trials, checks=(), proof=None) if held_back else trials,
            held_back=held_back,
        )

    def _obstacle(self, rulings: Rulings) -> str | None:
        if failing := [each.item.id for each in self.gates if settle(each, rulings).item.status == "fail"]:
            return f"{' and '.join(failing)} failed"
        if self.trials.trees is not None:
            return None
        if self._is_out_of_reach():
            return "the tree no longer holds this run's work"
        did_nothing = self.run.status != "completed" and self.seen and not self.seen.attribution.reviewed
        return "the run did nothing" if did_nothing and execution.ID not in rulings.waived else None

    def review(self, rulings: Rulings, judge: str | None = None, *, run_nothing: str | None = None) -> Review:
        if self.job.checks and self.trials.trees is None and not (run_nothing or self._obstacle(rulings)):
            self._run_checks()
        held_back = run_nothing or self._obstacle(rulings)
        if not held_back and self.seen and not self._is_out_of_reach():
            self._consult(self.seen, judge, rulings)
        evidence = self._evidence(held_back)
        results = [settle_criterion(criteria.assess(evidence, each), rulings) for each in self.job.criteria]
        found = [execution.judge(evidence), *self.gates, checks.judge(evidence), tests.judge(evidence, self.split)]
        extra = [criteria.judge_extra(evidence, each) for each in self.job.extra_items]
        outcomes = [
            settle(self._discreet(each), rulings)
            for each in (*found, criteria.judge(results), traceability.judge(evidence), *extra)
        ]
        findings = sorted((finding for each in outcomes for finding in each.findings), key=lambda f: f.status != "fail")
        review = Review(
            verdict=verdict_of(each.item for each in outcomes),
            run=self.run.name,
            trees=self.seen.trees if self.seen else {},
            changes=(),
            checklist=tuple(each.item for each in outcomes),
            criteria=tuple(results),
            checks=evidence.trials.checks,
            findings=tuple(findings),
            confinement=self.trials.confinement if evidence.trials.checks else None,
            rulings=rulings,
        )
        return self._with_change(review, self.seen) if self.seen else review

    def _discreet(self, found: Outcome) -> Outcome:
        """A finding may quote the change, a provider or a git setting, and any of those may hold a secret."""
        if not (self.has_secrets or found.item.id in (execution.ID, repository.ID)):
            return found
        findings = tuple(replace(each, message=self._redact(each.message)) for each in found.findings)
        return Outcome(replace(found.item, evidence=self._redact(found.item.evidence)), findings)

    def _redact(self, text: str) -> str:
        return redactor.redact(text, redactor.unguessable(self.private))

    def _run_checks(self) -> None:
        from aiox_delegate.evidence import new_tests

        record, run, job, before = self.record, self.run, self.job, self.seen
        results = new_tests.run_all(record, run, job, job.checks, run.root, "check")
        self.trials = replace(self.trials, trees={}, checks=results, confinement=run_check.confinement_note())
        after = observe.observe(record, run, job, self.trials)
        if before is None or after is None:
            return
        left = {delta.path: delta for delta in self.trials.left_by_checks}
        for delta in before.checkout.diff(before.now.trees, after.now.trees):
            if delta.path not in after.now.own:
                left[delta.path] = replace(delta, old=left.get(delta.path, delta).old)
        self.trials = replace(self.trials, left_by_checks=tuple(left.values()))
        record.write("trials", replace(self.trials, trees=None))
        self.seen = seen = observe.observe(record, run, job, self.trials, after.now) or after
        if seen.trees != before.trees:
            self._read_change()
        wants_proof = self.split and self.split.code and self.split.has_new_tests
        passed = not any(result.exit_code for result in results)
        self.trials = replace(
            self.trials,
            trees=seen.now.trees,
            checks=new_tests.compared_with_baseline(record, run, job, seen, results),
            proof=new_tests.prove(record, run, job, seen, self.split)
            if self.split and wants_proof and passed
            else None,
        )
        seen.checkout.pin(run.ref("checked"), seen.now.trees)
        record.write("trials", self.trials)

    def _consult(self, seen: Observation, asked: str | None, rulings: Rulings) -> None:
        standing = self._evidence().trials.judgement
        failed = self.run.status != "completed" or any(result.exit_code for result in self.trials.checks)
        provider = asked or (None if standing or (failed and not rulings.waived) else self.job.config.review.judge)
        if provider and not self.has_asked:
            self.has_asked = True
            from aiox_delegate.verdict import ask_judge

            self.publish_patch()
            try:
                judgement = ask_judge.ask(self.record, self._evidence(), seen, provider)
            except (InputError, ProviderMissingError) as error:
                if asked:
                    raise
                # The project's judge may be missing on this machine. The rest of the review still stands.
                judgement = Judgement(provider=provider, trees=seen.trees, trouble=f"no judge: {error.message}")
            # An answer that settles nothing must not wipe out one that did.
            self.trials = replace(self.trials, judgement=standing if standing and judgement.trouble else judgement)
            self.record.write("trials", self.trials)

    def publish_patch(self) -> None:
        if not (self.private or self.has_secrets):
            run_dir.put(self.run, "diff.patch", self.patch)
            return
        with tempfile.TemporaryFile() as redacted:
            redactor.copy_redacted(self.patch, list(self.counts), self.private, redacted)
            run_dir.put(self.run, "diff.patch", redacted)

    def _with_change(self, review: Review, seen: Observation) -> Review:
        deltas, later = seen.attribution.reviewed, seen.attribution.later
        listed = seen.versions([delta for delta in deltas if propose_checks.is_manifest(delta.path)])
        base = str(self.run.workdir.relative_to(self.run.root))
        message = self.record.get("message", str) or ""
        return replace(
            review,
            changes=tuple(Change.of(each, self.counts.get(each.path, (0, 0)), each.path in later) for each in deltas),
            ignored=seen.end.ignored,
            caches=seen.end.caches,
            check_outputs=len(seen.attribution.byproducts),
            user_edits=tuple(delta.path for delta in seen.attribution.users),
            new_dependencies=tuple(
                self._redact(f"{name} ({file[0]})")
                for file in listed
                for name in propose_checks.new_dependencies(*file)
            ),
            claims=prompts.claims(message, list(self.counts), base, [each.id for each in self.job.criteria]),
            notes=tuple(self._notes(seen)),
        )

    def _notes(self, seen: Observation) -> Iterator[str]:
        if seen.attribution.later:
            yield f"{len(seen.attribution.later)} of the files were edited after the executor ended"
        if seen.attribution.users:
            yield f"{len(seen.attribution.users)} later edits outside the scope are your own, and are left alone"
        if seen.standing_commits():
            yield f"the executor made {len(seen.standing_commits())} of the commits on this branch"
        if self.run.batch is None and (stamp := self.record.read("turn", Turn).checkout_stamp):
            from aiox_delegate.changes.starting_point import checkout_stamp

            if checkout_stamp(self.record.store, Git.discover(self.run.checkout)) != stamp:
                yield "the main checkout changed since the launch: accepting merges the two and checks the result"
