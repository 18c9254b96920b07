"""Staged task records."""
