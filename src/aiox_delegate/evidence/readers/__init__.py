"""Reading what the test runners and coverage tools leave behind, one format a file."""
