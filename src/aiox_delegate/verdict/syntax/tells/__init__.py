"""Rules that name a shortcut in the code itself."""
