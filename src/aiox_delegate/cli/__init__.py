"""Click commands, rendering and the one error boundary."""
