"""Reports each test's result, and the watched statements that run, from inside a project's Python."""
