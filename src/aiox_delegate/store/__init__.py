"""What is kept of a run: its record, its run directory and private copies."""
