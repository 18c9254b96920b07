"""One file a toolchain. Each proposes the commands that check a project of its kind."""
