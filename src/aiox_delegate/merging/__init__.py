"""Bringing work from a worktree onto a tree that may have moved."""
