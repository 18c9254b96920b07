"""Finding the user's story or task, and keeping it up to date."""
