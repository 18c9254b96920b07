"""`aiox-review`."""

from typing import Any

import click

from aiox_delegate.api import verbs
from aiox_delegate.attempt import follow_run
from aiox_delegate.cli import exit_codes, job_options
from aiox_delegate.cli.arguments import complete_provider, complete_run, to_record
from aiox_delegate.cli.output import emit, examples, for_a_person, json_option
from aiox_delegate.model.errors import InputError
from aiox_delegate.reports import short_report
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling

_EXAMPLES = (
    "aiox-review last",
    "aiox-review last --accept --attest all --commit",
    "aiox-review last --accept --attest all --waive docs/api.md --reason 'It had to follow'",
    "aiox-review last --reject",
    "aiox-review --base origin/main -s docs/stories/1.2.story.md --allow 'src/**'",
)


@click.command(epilog=examples(*_EXAMPLES))
@click.argument("record", metavar="[RUN]", required=False, callback=to_record, shell_complete=complete_run)
@click.option("--accept", is_flag=True, help="Land the reviewed change and update the story.")
@click.option("--attest", multiple=True, metavar="IDS|all", help="You have read the diff, and settle what is open.")
@click.option("--waive", multiple=True, metavar="PATH|ITEM", help="Override a failure. Repeatable; needs --reason.")
@click.option("--reason", help="Why the waiver is right. It is recorded.")
@click.option("--commit", is_flag=True, help="With --accept: commit the change and the story, and nothing else.")
@click.option("--without", multiple=True, metavar="ID", help="Leave a batch's task and its dependents out. Repeatable.")
@click.option("--reject", is_flag=True, help="Undo the executor's change, saving it under a ref.")
@click.option("--judge", metavar="PROVIDER", shell_complete=complete_provider, help="Have a read-only run judge it.")
@click.option("--rerun", is_flag=True, help="Run the checks again.")
@click.option("--html", is_flag=True, help="Write review.html.")
@json_option
@click.option("--base", metavar="REV", help="Instead of a run, review this tree against REV, with the options below.")
@job_options.story_options
@job_options.prompt_options
@job_options.contract_options
def command(
    record: Record | None,
    accept: bool,
    attest: tuple[str, ...],
    waive: tuple[str, ...],
    reason: str | None,
    commit: bool,
    without: tuple[str, ...],
    reject: bool,
    judge: str | None,
    rerun: bool,
    html: bool,
    as_json: bool,
    base: str | None,
    **contract: Any,
) -> int:
    """Judge a run's change against its scope and the checklist, then accept or reject it.

    RUN is a run directory, its name, a slug or `last`. Exits 0 for pass, 1 for fail, and 7 when something is left
    that only judgement can settle.
    """
    ruling = Ruling(attest=attest, waive=waive, reason=reason, without=without)
    if (commit and not accept) or (reject and (accept or attest or waive or without or judge or rerun)):
        raise InputError("these options do not go together", "--commit needs --accept, and --reject stands alone")
    if base is not None and record is None and not (accept or reject):
        from aiox_delegate.api.review_branch import review_branch

        reviewed = review_branch(base, job_options.to_options(contract), ruling, judge)
        record = follow_run.find(reviewed.run)
    elif record is None or base is not None or any(contract.values()):
        hint = "run `aiox-review last`; or `aiox-review --base REV -s STORY`, which only reviews"
        raise InputError("give a RUN, whose contract was frozen at launch, or else --base with a contract", hint)
    elif reject:
        from aiox_delegate.decide import reject as rejecting

        reviewed = rejecting.reject(record)
    elif accept:
        from aiox_delegate.decide import accept as accepting

        try:
            reviewed = accepting.accept(record, ruling, make_commit=commit, judge=judge, rerun=rerun)
        except accepting.NotAcceptedError as refusal:
            _show(record, refusal.reviewed, html, as_json)
            raise
    else:
        reviewed = verbs.review(record, ruling, judge=judge, rerun=rerun)
    _show(record, reviewed, html, as_json)
    return 0 if reject else exit_codes.BY_VERDICT[reviewed.review.verdict]


def _show(record: Record, reviewed: review_run.Reviewed, html: bool, as_json: bool) -> None:
    page = None
    if html:
        from aiox_delegate.api.write_reports import write_html

        page = str(write_html(record, reviewed))
    if as_json:
        emit(short_report.facts(reviewed.run, reviewed.review, reviewed.next) | {"html": page}, as_json)
    elif for_a_person(as_json):
        from aiox_delegate.cli.terminal import show_review

        show_review(reviewed)
        if page:
            click.echo(f"Page: {page}")
    else:
        emit(short_report.short(reviewed.run, reviewed.review, reviewed.next, {"html": page}), as_json)
