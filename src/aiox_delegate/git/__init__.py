"""Git's plumbing."""
