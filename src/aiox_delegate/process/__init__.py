"""Processes, sandboxes and files. What differs between operating systems stays here."""
