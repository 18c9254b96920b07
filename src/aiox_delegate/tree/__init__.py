"""The user's files: baselines, snapshots, worktrees, and keeping whatever is undone."""
