"""One file for each format of task or plan."""
