"""Git, processes, sandboxes and files. What differs between operating systems stays here."""
