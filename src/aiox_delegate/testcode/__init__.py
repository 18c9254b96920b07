"""Telling whether a change weakens a project's tests, from their text alone."""
