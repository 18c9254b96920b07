"""`aiox-delegate mcp`."""

from importlib.util import find_spec

import click

from aiox_delegate.cli.output import examples
from aiox_delegate.model.errors import InputError


@click.command(
    epilog=examples(
        "claude mcp add aiox-delegate -- aiox-delegate mcp", "codex mcp add aiox-delegate -- aiox-delegate mcp"
    )
)
def command() -> None:
    """Serve delegation and review to an agent, by the Model Context Protocol over stdio.

    The agent starts this command itself once you have registered it, as in the examples.
    """
    if find_spec("mcp") is None:
        problem = "the MCP server needs the extra `mcp`, which is not installed"
        raise InputError(problem, "in a checkout of aiox-delegate: pip install '.[mcp]'")
    from aiox_delegate.cli.mcp_tools import server  # The library is an extra.

    server.run()
