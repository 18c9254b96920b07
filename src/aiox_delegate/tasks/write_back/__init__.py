"""Writing a run's news into a story, task or plan, and keeping every other byte."""
