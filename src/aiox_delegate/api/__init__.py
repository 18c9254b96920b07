"""One file for each verb that the commands, the MCP server and Python callers share."""
