"""What the commands, the MCP server and Python callers share."""
