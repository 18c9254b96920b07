"""One reader a format. Each gives `Task` records."""
