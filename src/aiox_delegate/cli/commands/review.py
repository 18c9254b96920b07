"""`aiox-review`."""

import sys
from pathlib import Path
from typing import Any

import click

from aiox_delegate.api import accept, reject_run, reviews
from aiox_delegate.api.review_branch import review_branch
from aiox_delegate.cli import job_options, output, review_output
from aiox_delegate.cli.following import complete_run, to_record
from aiox_delegate.cli.job_options import FILE, complete_provider
from aiox_delegate.cli.output import SectionedCommand, for_a_person, json_option, run_examples
from aiox_delegate.cli.review_output import Outputs
from aiox_delegate.model.errors import InputError
from aiox_delegate.run import follow_run
from aiox_delegate.store.records import Record
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.review_run import Reviewed

_EXAMPLES = (
    "aiox-review last",
    "aiox-review last -i",
    "aiox-review last --accept --attest AC1,AC2,traceability --commit --markdown ../body.md",
    "aiox-review last --accept --attest all --waive docs/api.md --reason 'It had to follow'",
    "aiox-review last --reject",
    "aiox-review --base origin/main --sarif ../review.sarif",
)
_DECIDING = ("--accept", "--attest", "--waive", "--without")
# Each option, with those that it cannot be given with.
_EXCLUSIONS = {
    "--reject": (*_DECIDING, "--judge", "--rerun"),
    "--interactive": (*_DECIDING, "--reject", "--json", "--base"),
    "--base": ("--accept", "--reject", "--without"),
}
_NEEDS = {"--commit": "--accept", "--message": "--commit"}
_HEADINGS = {
    "--interactive": "Deciding",
    "--judge": "Gathering more evidence",
    "--html": "Reports",
    "--base": "Reviewing a branch instead of a run",
    "--help": "Help",
}


@click.command(cls=SectionedCommand, headings=_HEADINGS, epilog=run_examples(*_EXAMPLES))
@click.argument("record", metavar="[RUN]", required=False, callback=to_record, shell_complete=complete_run)
@click.option("-i", "--interactive", is_flag=True, help="Walk through what is open, then accept, iterate or reject.")
@click.option("--accept", is_flag=True, help="Land the reviewed change and update the story.")
@click.option(
    "--attest",
    multiple=True,
    metavar="IDS|all",
    help="Record that you have verified these open points, such as AC1,F2. "
    "`all` covers everything but doubts, which you name by their ids.",
)
@click.option(
    "--waive",
    multiple=True,
    metavar="PATH|ITEM",
    help="Override the failure of this path or item. It needs --reason. Repeatable.",
)
@click.option("--reason", help="Say why the waiver is right. The reason is recorded.")
@click.option("--commit", is_flag=True, help="With --accept: commit the change and the story, and nothing else.")
@click.option("-m", "--message", multiple=True, help="With --commit: use this message. Repeat it for more paragraphs.")
@click.option("--without", multiple=True, metavar="ID", help="Leave a batch's task and its dependents out. Repeatable.")
@click.option("--reject", is_flag=True, help="Undo the executor's change. A git ref keeps a copy of it.")
@click.option(
    "--judge",
    metavar="PROVIDER[:MODEL]",
    shell_complete=complete_provider,
    help="Have a model judge the change now. With auto it is the run's own, and with none no judge is asked.",
)
@click.option(
    "--rerun",
    is_flag=True,
    help="Run the checks again, with the network, variables and paths that the configuration now gives them.",
)
@click.option("--html", is_flag=True, help="Write review.html, with the diff and its findings, into the run directory.")
@click.option("--sarif", type=FILE, help="Write the findings to this file as SARIF 2.1.0.")
@click.option("--markdown", type=FILE, help="Write the review to this file as the body of a pull request.")
@json_option
@click.option(
    "--base",
    metavar="REV",
    help="Review what the current branch would merge into REV. The options below describe its task.",
)
@job_options.story_options
@job_options.prompt_options
@job_options.contract_options
def command(
    record: Record | None,
    interactive: bool,
    accept: bool,
    attest: tuple[str, ...],
    waive: tuple[str, ...],
    reason: str | None,
    commit: bool,
    message: tuple[str, ...],
    without: tuple[str, ...],
    reject: bool,
    judge: str | None,
    rerun: bool,
    html: bool,
    sarif: Path | None,
    markdown: Path | None,
    as_json: bool,
    base: str | None,
    **contract: Any,
) -> int:
    """Review the change that a run made, and then accept or reject it.

    The review looks at the scope, the checks, the tests and the acceptance criteria. A DOUBT line points to a likely
    shortcut, such as a test that was changed to fit the code. TO_SETTLE lists the ids that you must verify and attest
    before you can accept.

    The exit code is 0 for pass, 1 for fail, and 7 when nothing failed but something is left for you to judge.
    """
    _require_compatible(click.get_current_context())
    ruling = Ruling(attest=attest, waive=waive, reason=reason, without=without)
    outputs = Outputs(as_json=as_json, html=html, sarif=sarif, markdown=markdown)
    if base is not None and record is None:
        reviewed = review_branch(base, job_options.to_options(contract), ruling, judge)
        record = follow_run.find(reviewed.run)
    elif record is None or base is not None or any(contract.values()):
        raise _unclear_subject(record, base)
    elif interactive:
        return _decide_at_a_terminal(record, outputs, judge=judge, rerun=rerun)
    elif reject:
        reviewed = reject_run.reject(record)
    elif accept:
        text = "\n\n".join(message) if message else None
        reviewed = _accept(record, ruling, outputs, make_commit=commit, message=text, judge=judge, rerun=rerun)
    else:
        reviewed = reviews.review(record, ruling, judge=judge, rerun=rerun)
    review_output.show(record, reviewed, outputs)
    return 0 if reject else output.BY_VERDICT[reviewed.review.verdict]


def _unclear_subject(record: Record | None, base: str | None) -> InputError:
    hint = "use `aiox-review last` for the newest run, or `aiox-review --base REV` for a branch"
    if record is None:
        return InputError("nothing to review was named: give a RUN or --base", hint)
    if base is not None:
        return InputError("a RUN and --base do not go together", hint)
    problem = "a run is reviewed under the contract from its launch, so options that set one go only with --base"
    return InputError(problem, "leave them out; `aiox-delegate iterate` can amend a run's contract")


def _require_compatible(context: click.Context) -> None:
    given = {each.opts[-1] for each in context.command.params if context.params.get(each.name or "")}
    for option in sorted(given):
        clashing = given.intersection(_EXCLUSIONS.get(option, ()))
        if clashing:
            raise InputError(f"{option} and {min(clashing)} do not go together", "leave one of them out")
        if option in _NEEDS and _NEEDS[option] not in given:
            raise InputError(f"{option} needs {_NEEDS[option]}", f"add {_NEEDS[option]}, or leave {option} out")


def _accept(record: Record, ruling: Ruling, outputs: Outputs, **options: Any) -> Reviewed:
    try:
        return accept.accept(record, ruling, **options)
    except accept.NotAcceptedError as refusal:
        review_output.show(record, refusal.reviewed, outputs)
        raise


def _decide_at_a_terminal(record: Record, outputs: Outputs, *, judge: str | None, rerun: bool) -> int:
    if not (for_a_person(outputs.as_json) and sys.stdin.isatty()):
        raise InputError("--interactive needs a terminal", "decide with --accept --attest IDS, or --reject")
    from aiox_delegate.cli import interactive, terminal

    reviewed = reviews.review(record, judge=judge, rerun=rerun)
    terminal.labelled("Page", review_output.write_files(record, reviewed, outputs)["html"])
    code = interactive.decide(record, reviewed)
    if outputs != Outputs():  # The files should tell of the decision too.
        review_output.write_files(record, reviews.review(record.latest()), outputs)
    return code


BY_NAME = {"review": command}
