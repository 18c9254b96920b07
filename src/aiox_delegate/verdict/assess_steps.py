"""What the evidence says of each step of a story. A diff shows written code, but not that someone ran or tried it."""

import re
from collections.abc import Sequence

from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.known_runners import is_known_runner
from aiox_delegate.model.steps import Need, StepResult
from aiox_delegate.model.task import Step
from aiox_delegate.reports import executor_report
from aiox_delegate.tasks.markdown.blocks import code_spans
from aiox_delegate.tasks.markdown.path_or_prose import mentions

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


def assess(evidence: Evidence, report: str) -> tuple[StepResult, ...]:
    """`report` is the executor's closing message."""
    lines = [*report.splitlines(), *executor_report.admitting_lines(report)]
    confessions = [line for line in lines if re.search(_UNDONE, line)]
    return tuple(_assess(evidence, step, confessions) for step in evidence.job.task.steps)


def _assess(evidence: Evidence, step: Step, confessions: Sequence[str]) -> StepResult:
    def result(needs: Need, why: str, criteria: tuple[str, ...] = ()) -> StepResult:
        return StepResult(step.id, step.text, needs, why, criteria, step.parent)

    wording = re.sub(_NUMBERING, "", step.text)
    spans = code_spans(step.text)
    checks = [check for check in evidence.trials.checks if check.command in spans]
    if any(check.failed for check in checks):
        return result("its own id", "its command failed")
    passed = {check.command for check in checks if check.exit_code == 0}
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


def _speaks_of(line: str, step: Step) -> bool:
    """Whether a line of the report names the step's id, quotes a command of it, or quotes its opening."""
    own_ids = [step.id, *re.findall(_OWN_NUMBER, step.text)]
    if any(re.search(rf"(?i)(?<![\w.]){re.escape(name)}(?!\w|\.\d)", line) for name in own_ids):
        return True
    said = line.replace("`", "").casefold()
    commands = [span for span in code_spans(step.text) if " " in span]
    # `uv run ty check` is often reported as `ty check`.
    quotable = [re.sub(r"^(?:\w+ run|npx|python3? -m) (?=\S+ )", "", command) for command in commands]
    if len(step.text) >= 12:
        quotable.append(step.text.replace("`", "")[:40])
    return any(text.casefold() in said for text in quotable)
