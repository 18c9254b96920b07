"""From a finished run to a verdict."""
