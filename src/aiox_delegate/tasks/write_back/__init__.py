"""Writing a run's news into a task's own file."""
