"""Reviews and prompts as text."""
