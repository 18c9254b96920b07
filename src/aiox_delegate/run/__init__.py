"""One task: planning it, starting it, supervising it and trying again."""
