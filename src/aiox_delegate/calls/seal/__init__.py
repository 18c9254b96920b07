"""What a check gets of the machine: its variables, its home folder, its tools and its network."""
