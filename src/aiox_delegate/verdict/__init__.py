"""Observing a change, gathering evidence on it, and judging that evidence."""
