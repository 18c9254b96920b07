"""What commands print: `KEY=value` lines or one JSON object with the same facts, their help, and their exit codes."""

import json
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TextIO

import click
import msgspec

from aiox_delegate.model import errors
from aiox_delegate.model.caps import Caps
from aiox_delegate.model.execution import Usage
from aiox_delegate.model.text import one_line

if TYPE_CHECKING:
    from rich.console import Console


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of KEY=value lines.")

_BY_ERROR: dict[type[errors.AioxError], int] = {
    errors.ReviewFailedError: 1,
    errors.InputError: 2,
    errors.ProviderMissingError: 3,
    errors.RepositoryError: 4,
    errors.PolicyError: 5,
    errors.StillRunningError: 6,
    errors.ReviewOpenError: 7,
}
BY_VERDICT = {"pass": 0, "fail": 1, "needs-review": 7}


def emit(facts: Mapping[str, Any], as_json: bool, stream: TextIO | None = None) -> None:
    """Keys are given in lower case. In lines, None is left out and a list becomes KEY_1, KEY_2..."""
    plain = msgspec.to_builtins(facts, enc_hook=os.fspath)
    text = json.dumps(plain) if as_json else "\n".join(lines(plain))
    if is_github_actions():  # The runner obeys `##[command]` anywhere in a line. In JSON this is the same text.
        text = text.replace("##[", "##\\u005b")
    print(text, file=stream or sys.stdout, flush=True)


def lines(facts: Mapping[str, Any]) -> list[str]:
    found = []
    for key, value in facts.items():
        if isinstance(value, list | tuple):
            found += lines({f"{key}_{number}": item for number, item in enumerate(value, 1)})
        elif isinstance(value, dict):
            found += lines({f"{key}_{name}": item for name, item in value.items()})
        elif value is not None:
            found.append(f"{key.upper()}={json.dumps(value) if isinstance(value, bool) else one_line(str(value))}")
    return found


def tell_progress(line: str) -> None:
    if sys.stderr.isatty():
        print(one_line(line), file=sys.stderr, flush=True)


def for_a_person(as_json: bool) -> bool:
    return not as_json and sys.stdout.isatty()


def is_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def console(*, stderr: bool = False) -> "Console":
    """Markup is off, so that users' text stays text. Style with `rich.text.Text`. Honours NO_COLOR."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def examples(*commands: str) -> str:
    """An epilog for `--help`."""
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


def run_examples(*commands: str) -> str:
    """The epilog of a command that takes a RUN."""
    run_is = "RUN is `last`, a run's directory or its name, or a slug such as `login`, which means its newest run."
    return f"{run_is}\n\n{examples(*commands)}"


class SectionedCommand(click.Command):
    """A command whose `--help` lists its many options under headings."""

    def __init__(self, *arguments: Any, headings: Mapping[str, str], **settings: Any) -> None:
        """`headings` maps the first option of each section to the section's heading."""
        super().__init__(*arguments, **settings)
        self._headings = headings

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        heading = "Options"
        for parameter in self.get_params(ctx):
            heading = self._headings.get(parameter.opts[-1], heading)
            row = parameter.get_help_record(ctx)
            if row is not None and isinstance(parameter, click.Option):
                sections.setdefault(heading, []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=22)


def exit_code(error: errors.AioxError) -> int:
    return next(code for kind, code in _BY_ERROR.items() if isinstance(error, kind))


def by_status(status: str) -> int:
    return {"completed": 0, "running": 6}.get(status, 1)


def spent(used: Usage) -> str:
    """Dollars if the provider reports them, and otherwise tokens."""
    if used.cost_usd is not None:
        return f"${used.cost_usd:.2f}"
    return f"{_rounded(used.tokens)} tok" if used.tokens else ""


def against_cap(used: Usage, caps: Caps) -> str:
    if caps.cost_usd is not None:
        return f"${used.cost_usd or 0:.2f}/${caps.cost_usd:.2f}"
    if caps.tokens is not None:
        return f"{_rounded(used.tokens)}/{_rounded(caps.tokens)} tok"
    return spent(used)


def _rounded(count: int) -> str:
    if count >= 1_000_000:
        return f"{count / 1_000_000:.1f}M"
    return f"{count // 1000}k" if count >= 10_000 else str(count)
