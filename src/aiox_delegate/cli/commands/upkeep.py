"""The commands that set a project up, check it and clear it out."""

import json
from pathlib import Path

import click
from msgspec.structs import asdict

from aiox_delegate.api import collect_garbage, diagnose, init_project, set_up_agent
from aiox_delegate.api.collect_garbage import DEFAULT_AGE, Garbage, Spared
from aiox_delegate.cli import output
from aiox_delegate.cli.following import warn
from aiox_delegate.cli.job_options import FOLDER
from aiox_delegate.cli.output import emit, examples, for_a_person, json_option, tell_progress
from aiox_delegate.model.config import seconds

_COST_OF_JUDGE = (
    "the judge costs one more, read-only call of a model for each change that passes its checks, "
    "within the run's caps; `review.judge: none` turns it off"
)


@click.command(epilog=examples("aiox-delegate init", "aiox-delegate init --agent claude"))
@click.option(
    "--agent",
    "agents",
    multiple=True,
    type=click.Choice(list(set_up_agent.AGENTS)),
    help="Also set this agent up to delegate, with a skill and the MCP server. Repeatable.",
)
@click.option(
    "-d", "--workdir", type=FOLDER, help="Give this folder settings of its own, as for one package of a monorepo."
)
@click.option("--no-trial", is_flag=True, help="Do not try the checks. Each is taken if its program is installed.")
@click.option("--no-judge", is_flag=True, help="Set no judge, so that a review calls no model.")
@json_option
def init(agents: tuple[str, ...], workdir: Path | None, no_trial: bool, no_judge: bool, as_json: bool) -> None:
    """Turn delegation on, by writing .aiox/config.yaml.

    The project's lint, typecheck and test commands become the checks that every change must pass. Each is tried first,
    in a sandbox. The places that the project's features touch become the allowed paths of a task that names none.
    """
    facts = asdict(init_project.init(workdir, agents, trial=not no_trial, judge=not no_judge, progress=tell_progress))
    if facts["judge"]:
        facts["note"] = _COST_OF_JUDGE
    if not as_json:
        warn(facts.pop("warnings"))
    emit(facts | {"next": "aiox-delegate doctor"}, as_json)


@click.command(epilog=examples("aiox-delegate doctor", "aiox-delegate doctor --checks"))
@click.option("--checks", "tries_checks", is_flag=True, help="Also try the checks, in a sandbox, on the tree as it is.")
@json_option
def doctor(tries_checks: bool, as_json: bool) -> int:
    """Check git, the configuration, providers and sandboxes, and give a fix for each problem.

    The exit code is 0 if a run could start. Otherwise it is the code that a launch would give. With --checks, it is 1
    if a run could start but the checks are not fit to review it.
    """
    found = diagnose.diagnose(Path.cwd(), tries_checks=tries_checks, progress=tell_progress)
    status = "ready" if found.is_ready else "not-ready"
    if as_json:
        emit({"status": status, "checks": found.checks, "settings": found.settings}, as_json)
    elif for_a_person(as_json):
        _show_diagnosis(status, found)
    else:
        checks = [f"{each.name}: {each.status}: {_detail(each)}" for each in found.checks]
        settings = [f"{each.key}: {json.dumps(each.value)} ({each.source})" for each in found.settings]
        emit({"status": status, "check": checks, "setting": settings}, as_json)
    if found.obstacle:
        return output.exit_code(found.obstacle)
    return 1 if tries_checks and not found.is_ready else 0


def _show_diagnosis(status: str, found: diagnose.Diagnosis) -> None:
    from aiox_delegate.cli import terminal  # rich is slow to import.

    terminal.section("Settings", [[each.key, json.dumps(each.value), each.source] for each in found.settings])
    rows: list[terminal.Cells] = [[terminal.coloured(each.status), each.name, _detail(each)] for each in found.checks]
    terminal.section(status.capitalize(), rows)


def _detail(check: diagnose.HealthCheck) -> str:
    if check.fix:
        return f"{check.detail}; fix: {check.fix}"
    return check.detail


@click.command(
    epilog=examples(
        "aiox-delegate gc --dry-run",
        "aiox-delegate gc --older-than 7d",
        "aiox-delegate gc --discard 20270101-120000-login",
    )
)
@click.option(
    "--older-than",
    default=DEFAULT_AGE,
    metavar="TIME",
    help="Remove decided runs that are older than this. The default is 30d.",
)
@click.option(
    "--discard",
    multiple=True,
    metavar="NAME",
    help="Remove this run, even if it holds the only copy of a file. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Show what would be freed.")
@json_option
def gc(older_than: str, discard: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Free the space of decided runs, which are those that you have accepted or rejected.

    This removes their worktrees, the copies in which checks ran, and the records of old runs.
    Undecided work is never touched. A run that holds the only copy of something stays until you name it with
    --discard.
    """
    age = seconds(older_than, "--older-than")
    done = collect_garbage.gc(Path.cwd(), age, discard=discard, dry_run=dry_run)
    facts = {
        "status": "dry-run" if dry_run else "done",
        "bytes": sum(each.bytes for each in done.items),
        "items": done.items if as_json else list(map(_freed, done.items)),
        "kept": done.kept,
        "spared": done.spared if as_json else list(map(_spared, done.spared)),
    }
    emit(facts, as_json)


def _freed(item: Garbage) -> str:
    return f"{item.kind} {item.paths[0]} ({item.bytes:,} bytes)" if item.paths else f"{item.kind} of {item.name}"


def _spared(item: Spared) -> str:
    return f"{item.name}: {item.reason}; `aiox-delegate gc --discard {item.name}` removes it"


BY_NAME = {"init": init, "doctor": doctor, "gc": gc}
