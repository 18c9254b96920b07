"""What the markdown formats have in common."""
