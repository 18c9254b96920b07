"""From evidence to a verdict. This reads no file and runs nothing."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate.model.judgement import Judgement
from aiox_delegate.model.requirements import is_known_runner
from aiox_delegate.model.review import Finding, Item, Outcome, Review, Rulings, outcome, worst
from aiox_delegate.model.rulings import fingerprint, settled
from aiox_delegate.model.task import Need, Step, StepResult, is_for_a_person
from aiox_delegate.tasks.markdown.blocks import code_spans
from aiox_delegate.tasks.markdown.path_lists import mentions
from aiox_delegate.verdict import executor_report
from aiox_delegate.verdict.advice import message_with_advice
from aiox_delegate.verdict.evidence.gathered import Evidence
from aiox_delegate.verdict.items import checks, criteria, work

_NUMBERING = r"(?i)^(?>(?:\[\w{1,5}\]|[^\w`]|\d|T\d+|(?:sub)?task\b|tarefa\b)*)"
_RUN = r"run|execute|rodar|executar|ejecutar"
_ACTION = (
    rf"(?i)(?:{_RUN}|verify|validate|confirm|check|test|smoke|ensure|make sure|review|measure|deploy|publish|release|"
    r"commit|push|merge|open a|submit|install|ask|notify|final|checkpoint|verificar|validar|confirmar|testar|garantir|"
    r"revisar|publicar|probar|comprobar)\b"
)
_BY_HAND = r"(?i)\bmanual(?:ly|mente)?\b"
# Beside its commands, a step that a check settles has only words such as these.
_ONLY_RUNS = (
    rf"(?i)(?>(?:\W|\d|\b(?:{_RUN}|verify|ensure|confirm|that|and|e|y|the|all|with|no|zero|errors?|tests?|pass(?:es)?|"
    r"lint|build|typecheck|AC\d*)\b)*)"
)
_UNDONE = (
    r"(?i)\b(?:not|never|unable|cannot|pending|todo|unfinished|incomplete|remaining|left to do|n[aã]o|"
    r"(?<!\b0 )(?<!no )(?:fail|skip)\w*)\b|n['’]t\b"
)
_OWN_NUMBER = r"^\W*(T-?\d{2,4}|\d+(?:\.\d+)+|(?i:task) \d+(?:\.\d+)*)\b"  # T004, 2.1 or Task 3


def review_of(evidence: Evidence, rulings: Rulings) -> Review:
    return evidence.redactor.within(settled(_draft(evidence), rulings))


def _draft(evidence: Evidence) -> Review:
    """The review before any ruling of the caller's."""
    job, seen, trials = evidence.job, evidence.seen, evidence.trials
    found = [
        _with_doubts(work.judge_execution(evidence), evidence.doubts),
        *evidence.gates,
        _with_doubts(checks.judge_checks(evidence), evidence.doubts),
        _with_doubts(checks.judge_tests(evidence), evidence.doubts),
    ]
    results = [criteria.assess(evidence, each, found) for each in job.criteria]
    found += [
        criteria.judge_criteria(evidence, results),
        criteria.judge_traceability(evidence),
        *(criteria.judge_extra(evidence, each) for each in job.extra_items),
    ]
    redactor = evidence.redactor
    outcomes = [_with_judged_doubts(_with_rules(redactor.within(each)), trials.judgement) for each in found]
    report = redactor.text(evidence.executor_report)
    review = Review(
        verdict="fail",
        run=evidence.run.name,
        trees=seen.trees if seen else {},
        changes=evidence.changes,
        checklist=tuple(each.item for each in outcomes),
        criteria=tuple(results),
        checks=trials.checks,
        findings=tuple(finding for each in outcomes for finding in each.findings),
        confinement=trials.confinement if trials.checks else None,
        check_outputs=len({path for result in trials.checks for path in result.created}),
        new_dependencies=evidence.new_dependencies,
        unexecuted=trials.unexecuted,
        steps=assess_steps(evidence, report),
        claims=evidence.claims,
        notes=(*job.notes, *evidence.notes, *criteria.refuted_defects(trials.judgement)),
        executor_report=executor_report.bounded(report),
        admissions=executor_report.admissions(report),
    )
    if seen is None:
        return review
    user_edits = tuple(delta.path for delta in seen.attribution.users)
    return replace(review, ignored=seen.end.ignored, caches=seen.end.caches, user_edits=user_edits)


def _with_rules(found: Outcome) -> Outcome:
    """A finding that names no rule of its own goes by its item. Its rule says what to do about it."""
    findings = tuple(
        replace(each, rule=each.rule or each.item, message=message_with_advice(each)) for each in found.findings
    )
    return Outcome(found.item, findings)


def _with_doubts(found: Outcome, doubts: tuple[Finding, ...]) -> Outcome:
    item = found.item
    own = [doubt for doubt in doubts if doubt.item == item.id]
    if not own:
        return found
    if item.status == "open" and not found.findings:  # Settling the doubts must not settle this too.
        own.append(Finding(item.id, None, item.evidence, "open"))
    return outcome(item.id, [*found.findings, *own], item.evidence)


def _with_judged_doubts(found: Outcome, judgement: Judgement | None) -> Outcome:
    """By a quotation, the judge settles a doubt that a criterion asks for, and fails one that it confirms."""
    if judgement is None:
        return found
    findings = tuple(_judged(finding, judgement) for finding in found.findings)
    if findings == found.findings:
        return found
    status = worst(finding.status for finding in findings)
    if status == "pass":
        evidence = f"{found.item.evidence}; the judge settled each open point"
        return Outcome(Item(found.item.id, status, evidence, "judge"), findings)
    return Outcome(replace(found.item, status=status), findings)


def _judged(finding: Finding, judgement: Judgement) -> Finding:
    if finding.status != "open":
        return finding
    if why := judgement.required.get(fingerprint(finding)):
        return replace(finding, status="pass", by="judge", detail=f"{finding.detail}\n{why}".strip())
    if why := judgement.confirmed.get(fingerprint(finding)):
        return replace(finding, status="fail", doubt=False, detail=f"{why}\n{finding.detail}".strip())
    return finding


# What the evidence says of each step of a story. A diff shows written code, but not that someone ran or tried it.


def assess_steps(evidence: Evidence, report: str) -> tuple[StepResult, ...]:
    """`report` is the executor's closing message."""
    lines = [*report.splitlines(), *executor_report.admitting_lines(report)]
    confessions = [line for line in lines if re.search(_UNDONE, line)]
    return tuple(_assess(evidence, step, confessions) for step in evidence.job.task.steps)


def _assess(evidence: Evidence, step: Step, confessions: Sequence[str]) -> StepResult:
    def result(needs: Need, why: str, criteria: tuple[str, ...] = ()) -> StepResult:
        return StepResult(step.id, step.text, needs, why, criteria, step.parent)

    if _needs_a_person(step, evidence.job.task.steps):
        return result("its own id", "it is marked for a person")
    wording = re.sub(_NUMBERING, "", step.text)
    spans = code_spans(step.text)
    checks = [check for check in evidence.trials.checks if check.command in spans]
    if any(check.failed for check in checks):
        return result("its own id", "its command failed")
    passed = {check.command for check in checks if check.exit_code == 0 and not check.proves_nothing}
    if spans and passed == set(spans) and re.fullmatch(_ONLY_RUNS, re.sub(r"`[^`]*`", "", wording)):
        return result("nothing", "its command passed")
    if any(_speaks_of(line, step) for line in confessions):
        return result("its own id", "the executor says that it is not done")
    same = tuple(criterion.id for criterion in evidence.job.criteria if criterion.text == step.text)
    if same:
        return result("its criterion", f"it repeats the criterion {same[0]}", same)
    if re.match(_ACTION, wording) or re.search(_BY_HAND, wording) or any(map(is_known_runner, spans)):
        return result("attestation", "no diff shows that this was done")
    named = mentions(step.text)
    if named and not any(path.removeprefix("./") in change.path for path in named for change in evidence.changes):
        return result("attestation", "no file that it names has changed")
    return result(
        "criteria",
        "it counts as done once the criteria are met",
        tuple(criterion.id for criterion in evidence.job.criteria),
    )


def _needs_a_person(step: Step, steps: Sequence[Step]) -> bool:
    """A part of a person's step is theirs too."""
    parent = next((each for each in steps if each.id == step.parent), None) if step.parent else None
    return is_for_a_person(step.text) or (parent is not None and _needs_a_person(parent, steps))


def _speaks_of(line: str, step: Step) -> bool:
    """Whether a line of the report names the step's id, quotes a command of it, or quotes its opening."""
    own_ids = [step.id, *re.findall(_OWN_NUMBER, step.text)]
    if any(re.search(rf"(?i)(?<![\w.]){re.escape(name)}(?!\w|\.\d)", line) for name in own_ids):
        return True
    said = line.replace("`", "").casefold()
    commands = [span for span in code_spans(step.text) if " " in span]
    # `uv run ty check` is often reported as `ty check`.
    quotable = [re.sub(r"^(?:\w+ run|npx|python3? -m) (?=\S+ )", "", command) for command in commands]
    opening = step.text.replace("`", "").casefold()
    if len(opening) > 40 and opening[:40] in said:
        return True
    if len(step.text) >= 12:
        quotable.append(opening)
    # `npm run test:e2e` does not quote `npm run test`.
    return any(re.search(rf"{re.escape(text.casefold())}(?!\w|[:./-]\w)", said) for text in quotable)
