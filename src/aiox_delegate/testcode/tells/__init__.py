"""Tells: signs in the source that it was written to pass the checks, rather than to work."""
