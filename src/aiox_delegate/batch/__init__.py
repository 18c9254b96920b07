"""Many tasks at once: planning, scheduling, the batch's branch, best of N, and workers."""
