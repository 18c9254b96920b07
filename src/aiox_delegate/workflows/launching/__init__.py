"""From options to a supervised executor."""
