"""The table of commands."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import click

# Each is `command` in the module of that name, imported only when it runs.
COMMANDS = {
    "init": "Turn delegation on in this project.",
    "status": "Show a run's status, verdict and cost.",
    "wait": "Wait for a run to end.",
    "logs": "Show what the executor did.",
    "diff": "Show a run's change, with its findings.",
    "cancel": "End a run and keep its work.",
    "list": "List this repository's runs.",
    "stats": "Compare the results of providers and models.",
    "iterate": "Have the executor try again, with your feedback.",
    "restore": "Put back what a reject, iterate or accept overwrote.",
    "resume": "Continue a blocked task.",
    "batch": "Run many tasks side by side.",
    "worker": "Do the tasks of a batch that another machine started.",
    "inspect": "Show what was understood of a story or task.",
    "new": "Write a task file for you to fill in.",
    "task": "Track a task through stages, from draft to done.",
    "doctor": "Check git, the configuration, providers and sandboxes.",
    "gc": "Free the space of accepted and rejected runs.",
    "mcp": "Serve these commands to an agent, as an MCP server.",
}


def load(name: str) -> "click.Command":
    command: click.Command = import_module(f"aiox_delegate.cli.commands.{name}").command
    return command
