"""What the commands do. Nothing here prints or picks an exit code."""
