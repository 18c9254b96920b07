"""Text to model and back: tasks, configuration, prompts and reports."""
