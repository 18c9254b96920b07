"""The table of commands."""

from importlib import import_module

import click

# Each is `command` in the module of that name, imported only when it runs.
COMMANDS = {
    "init": "Turn delegation on in this project.",
    "status": "Show how a run stands.",
    "wait": "Wait for a run to end.",
    "logs": "Show what the executor did.",
    "diff": "Show a run's change, with its findings.",
    "cancel": "End a run and keep its work.",
    "list": "List this repository's runs.",
    "stats": "Show how each provider and model has done.",
    "iterate": "Start a further attempt on top of a run.",
    "restore": "Put back what a reject, iterate or accept overwrote.",
    "resume": "Continue a blocked task.",
    "batch": "Run many tasks in parallel worktrees.",
    "worker": "Serve the tasks of batches that run on several machines.",
    "inspect": "Show what was understood of a story or task.",
    "new": "Write a task skeleton.",
    "task": "Keep staged task records and their gates.",
    "doctor": "Check git, the configuration, providers and sandboxes.",
    "gc": "Free the space of decided runs.",
    "mcp": "Serve these commands to an agent over stdio.",
}


def load(name: str) -> click.Command:
    command: click.Command = import_module(f"aiox_delegate.cli.commands.{name}").command
    return command
