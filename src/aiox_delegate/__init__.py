"""Hand a task to a coding-agent CLI and keep authority over the result."""
