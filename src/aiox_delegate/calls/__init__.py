"""Starting a provider or a project's command."""
