"""Click commands, rendering and the one error boundary."""

import gc

from aiox_delegate.cli import lazy_patterns

# These come before click is imported, since start-up is most of what a command costs.
gc.set_threshold(200_000)  # Imports make objects, not garbage.
lazy_patterns.install()
