"""Git, files and processes. What differs between operating systems stays here."""
