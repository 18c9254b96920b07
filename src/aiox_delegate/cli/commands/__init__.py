"""One file for each command, or for a few small ones."""
