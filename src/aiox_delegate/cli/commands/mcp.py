"""`aiox-delegate mcp`."""

from importlib.util import find_spec

import click

from aiox_delegate.cli.output import examples
from aiox_delegate.model.config import seconds
from aiox_delegate.model.errors import InputError


@click.command(epilog=examples("aiox-delegate mcp", "aiox-delegate mcp --client-timeout 1h"))
@click.option(
    "--client-timeout",
    metavar="TIME",
    help="How long the agent waits for a tool's answer. Calls return before then. The default is 60s.",
)
def command(client_timeout: str | None) -> None:
    """Serve delegation and review to an agent, by the Model Context Protocol over stdio.

    The agent starts this command itself. `aiox-delegate init --agent NAME` tells it to.
    """
    if find_spec("mcp") is None:
        problem = "the MCP server needs the extra `mcp`, which is not installed"
        raise InputError(problem, "in a checkout of aiox-delegate: pip install '.[mcp]'")
    from aiox_delegate.cli.mcp_tools import server  # The library is an extra.

    if client_timeout:
        server.client_timeout = seconds(client_timeout, "--client-timeout")
    server.run()


BY_NAME = {"mcp": command}
