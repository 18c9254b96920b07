"""From options to a supervised executor, and on to its further attempts."""
