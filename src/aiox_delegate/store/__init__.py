"""A run's record and its run directory."""
