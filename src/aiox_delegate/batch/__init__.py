"""Many tasks in worktrees, merged one at a time."""
