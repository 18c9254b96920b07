"""Trying again: by hand, by itself, and after a block."""
