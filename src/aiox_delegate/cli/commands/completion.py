"""Shell completion for `aiox-delegate`, whose first word is a command or else a provider."""

import click
from click.shell_completion import CompletionItem

from aiox_delegate.cli.job_options import complete_provider
from aiox_delegate.cli.main import COMMANDS, load_command


class _FirstWord(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        return load_command(cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, ["launch", *args] if args and args[0] not in COMMANDS else args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
            return load_command("launch").shell_complete(ctx, incomplete)
        commands = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        return commands + [CompletionItem(name) for name in complete_provider(ctx, None, incomplete)]


command = _FirstWord()


BY_NAME = {"completion": command}
