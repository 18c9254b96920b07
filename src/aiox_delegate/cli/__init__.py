"""The commands, the terminal's screens and the MCP server. Only this folder prints or picks an exit code."""
