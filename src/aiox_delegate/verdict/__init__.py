"""From a finished run to its review."""
