"""`aiox-delegate task`: staged task records and their gates."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.model.errors import InputError, PolicyError
from aiox_delegate.system.processes import depth
from aiox_delegate.system.read_input import MAX_BYTES, decode, load_json, read_text
from aiox_delegate.tasks.gates import commands
from aiox_delegate.tasks.gates.files import TaskFiles, find
from aiox_delegate.tasks.gates.requirements import DELIVERY_KINDS, KINDS, PRIORITIES, STAGES, Kind, Stage


def _choice(names: tuple[str, ...]) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _many(flag: str, name: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, name, multiple=True, metavar=metavar, help=f"{text} Repeatable.")


_task = click.argument("path", metavar="TASK", callback=lambda _context, _name, task: find(task, Path.cwd()))
_workflow = click.option(
    "--as",
    "workflow",
    metavar="WORKFLOW",
    help="Act as the workflow that owns the gate: plan, arch-design, start-task or ship.",
)
_approver = click.option("--approved-by", "by", required=True, metavar="NAME", help="Name the user who approved this.")
_reason = click.option("--reason", required=True, help="Say why. The reason is recorded.")


@click.group(
    "task",
    no_args_is_help=False,
    epilog=examples("aiox-delegate task show T-001", "aiox-delegate task advance T-001 --as plan"),
)
@click.pass_context
def command(context: click.Context) -> None:
    """Track a task through stages, in a record under .agent/tasks.

    The stages are draft, spec, plan, implement, validate, review and done. Before each stands a gate, which opens when
    the task has the artifacts that it needs, such as a plan or test results. You do not need this to delegate a story.

    TASK is a task's id or the path of its record.
    """
    # These writes pass for ours in a review, so an executor must not make them.
    if depth() and context.invoked_subcommand != "show":
        raise PolicyError("a delegated run may not change task records", "leave that to whoever started the run")


@command.command(
    epilog=examples(
        "aiox-delegate task new T-001 --title Login --description 'Let users sign in.' \\",
        "  --criterion 'A wrong password is refused' --source docs/prd.md --check 'npm test'",
    )
)
@click.argument("task_id", metavar="ID")
@click.option("--title", required=True, help="Give the task a short name.")
@click.option("--description", required=True, help="Say what is wanted, in a few sentences.")
@_many("--criterion", "criteria", "TEXT", "Add an acceptance criterion. A task needs at least one.")
@click.option("--priority", type=_choice(PRIORITIES), default="P2", show_default=True, help="P0 is the most urgent.")
@click.option("--owner", metavar="NAME", help="Name who is responsible.")
@_many("--depends-on", "dependencies", "ID", "Name a task that must be done first.")
@_many("--source", "sources", "REF", "Name a document or link that the task comes from.")
@_many("--check", "checks", "COMMAND", "Add a command that must pass.")
@click.option("--architecture", is_flag=True, help="Require an approved architecture before the plan.")
@click.option(
    "--conditional",
    type=_choice(DELIVERY_KINDS),
    multiple=True,
    help="Before done, require this artifact or a decision that it does not apply. Repeatable.",
)
@json_option
def new(task_id: str, as_json: bool, **fields: Any) -> None:
    """Create a task at the draft stage."""
    _report(commands.new(Path.cwd(), task_id, **fields), as_json)


@command.command(
    epilog=examples(
        "aiox-delegate task attach T-001 spec --ref docs/login.md",
        "aiox-delegate task attach T-001 plan --ref docs/plan.md --allow 'src/auth/**'",
        """aiox-delegate task attach T-001 review --payload '{"verdict": "pass"}'""",
    )
)
@_task
@click.argument("kind", type=_choice(KINDS), metavar="KIND")
@click.option("--ref", "file", type=click.Path(path_type=Path), help="Use this file of the project as the artifact.")
@click.option("--payload", "source", metavar="JSON|FILE|-", help="Store this JSON object as the artifact.")
@click.option("--summary", help="Describe the artifact in one line.")
@_many("--allow", "allowed", "PATTERN", "For a plan: let these paths change.")
@_many("--forbid", "forbidden", "PATTERN", "For a plan: forbid changes to these paths.")
@_many("--check", "checks", "COMMAND", "For a plan: add a command that must pass.")
@click.option(
    "--draft", is_flag=True, help="Mark it as a draft, which opens no gate. Attach it again when it is final."
)
@click.option("--supersede", is_flag=True, help="Let it replace every other artifact of this kind.")
@click.option("--by", default="aiox-delegate", metavar="NAME", help="Name who produced it.")
@json_option
def attach(
    path: Path,
    kind: Kind,
    source: str | None,
    allowed: tuple[str, ...],
    forbidden: tuple[str, ...],
    checks: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Add an artifact, such as a plan or test results, to a task.

    KIND is spec, architecture, plan, implementation, validation, review, decision, learning, handoff, release-note or
    published-doc. An architecture stays a draft until it is approved.
    """
    payload = _read_payload(source) if source else {}
    for key, values in {"allowed_paths": allowed, "forbidden_paths": forbidden, "validation_commands": checks}.items():
        if values and (kind != "plan" or key in payload):
            raise InputError(f"cannot add {key} to this {kind}", "give it only in --payload")
        payload |= {key: list(values)} if values else {}
    task, ref = commands.attach(path, kind, payload=payload, **options)
    _report(task, as_json, ref=ref)


def _read_payload(source: str) -> dict[str, Any]:
    if source.lstrip().startswith(("{", "[")):
        payload = load_json(source, "--payload")
    elif source == "-":
        payload = load_json(decode(sys.stdin.buffer.read(MAX_BYTES + 1), "stdin"), "stdin")
    else:
        payload = load_json(read_text(Path(source)), source)
    if not isinstance(payload, dict):
        raise InputError("the payload is not a JSON object", 'write it as {"key": "value"}')
    return payload


@command.command(epilog=examples('aiox-delegate task approve T-001 --approved-by "$USER"'))
@_task
@_approver
@json_option
def approve(path: Path, by: str, as_json: bool) -> None:
    """Record that the user approved the architecture."""
    _report(commands.approve(path, by=by), as_json)


@command.command(
    epilog=examples(
        "aiox-delegate task advance T-001 --to plan --as plan", "aiox-delegate task advance T-001 --as ship"
    )
)
@_task
@click.option("--to", type=_choice(STAGES), help="Check every gate up to this stage. Safe to repeat.")
@_workflow
@json_option
def advance(path: Path, to: Stage | None, workflow: str | None, as_json: bool) -> None:
    """Check the next gate, and pass it or mark it blocked."""
    _report(commands.advance(path, workflow=workflow, to=to), as_json)


@command.command(
    epilog=examples(
        "aiox-delegate task waive T-001 --to done --as ship --reason 'The user chose no review'",
        "aiox-delegate task waive T-001 --not-applicable release-note --as ship --reason 'Internal change'",
    )
)
@_task
@click.option("--to", type=_choice(STAGES[1:]), help="Waive the gate that leads to this stage.")
@click.option(
    "--not-applicable",
    "kind",
    type=_choice(KINDS),
    metavar="KIND",
    help="Record that this conditional artifact does not apply.",
)
@_workflow
@_reason
@json_option
def waive(path: Path, to: Stage | None, kind: Kind | None, workflow: str | None, reason: str, as_json: bool) -> None:
    """Skip a gate, or a conditional artifact, for a reason."""
    if to and not kind:
        _report(commands.waive(path, to, workflow=workflow, reason=reason), as_json)
    elif kind and not to:
        _report(commands.set_aside(path, kind, workflow=workflow, reason=reason), as_json)
    else:
        raise InputError("nothing to waive was named", "give either --to STAGE or --not-applicable KIND")


@command.command(
    epilog=examples("aiox-delegate task correct T-001 --to plan --approved-by \"$USER\" --reason 'Wrong task advanced'")
)
@_task
@click.option("--to", type=_choice(STAGES), required=True, help="Move the task to this stage.")
@_approver
@_reason
@json_option
def correct(path: Path, to: Stage, by: str, reason: str, as_json: bool) -> None:
    """Correct a stage that was written by accident."""
    _report(commands.correct(path, to, by=by, reason=reason), as_json)


@command.command(epilog=examples("aiox-delegate task show T-001", "aiox-delegate task show T-001 --json"))
@_task
@json_option
def show(path: Path, as_json: bool) -> None:
    """Show a task's gates and artifacts, and what its next gate lacks."""
    task = TaskFiles(path)
    record = task.record
    gates = [
        {"to": gate.to_stage, "status": gate.status, "reason": gate.reason, "evidence": gate.evidence_refs}
        for gate in record.gates
    ]
    artifacts = [
        {"kind": each.kind, "status": each.status, "ref": each.ref, "exists": bool(task.evidence(each.ref))}
        for each in record.artifacts
    ]
    _report(task, as_json, title=record.title, gates=gates, artifacts=artifacts)


def _report(task: TaskFiles, as_json: bool, **details: Any) -> None:
    facts = commands.standing(task)
    step = facts.pop("next", None)
    emit(facts | details | {"next": step}, as_json)


BY_NAME = {"task": command}
