"""`aiox-delegate doctor`."""

import json
from pathlib import Path

import click

from aiox_delegate.api import diagnose
from aiox_delegate.cli import output
from aiox_delegate.cli.output import emit, examples, for_a_person, json_option, tell_progress


@click.command(epilog=examples("aiox-delegate doctor", "aiox-delegate doctor --checks"))
@click.option("--checks", "tries_checks", is_flag=True, help="Also try the checks, in a sandbox, on the tree as it is.")
@json_option
def command(tries_checks: bool, as_json: bool) -> int:
    """Check git, the configuration, providers and sandboxes, and give a fix for each problem.

    The exit code is 0 if a run could start. Otherwise it is the code that a launch would give. With --checks, it is 1
    if a run could start but the checks are not fit to review it.
    """
    found = diagnose.diagnose(Path.cwd(), tries_checks=tries_checks, progress=tell_progress)
    status = "ready" if found.is_ready else "not-ready"
    if as_json:
        emit({"status": status, "checks": found.checks, "settings": found.settings}, as_json)
    elif for_a_person(as_json):
        _show(status, found)
    else:
        checks = [f"{each.name}: {each.status}: {_detail(each)}" for each in found.checks]
        settings = [f"{each.key}: {json.dumps(each.value)} ({each.source})" for each in found.settings]
        emit({"status": status, "check": checks, "setting": settings}, as_json)
    if found.obstacle:
        return output.exit_code(found.obstacle)
    return 1 if tries_checks and not found.is_ready else 0


def _show(status: str, found: diagnose.Diagnosis) -> None:
    from aiox_delegate.cli import terminal  # rich is slow to import.

    terminal.section("Settings", [[each.key, json.dumps(each.value), each.source] for each in found.settings])
    rows: list[terminal.Cells] = [[terminal.coloured(each.status), each.name, _detail(each)] for each in found.checks]
    terminal.section(status.capitalize(), rows)


def _detail(check: diagnose.HealthCheck) -> str:
    if check.fix:
        return f"{check.detail}; fix: {check.fix}"
    return check.detail
