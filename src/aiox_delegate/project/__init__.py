"""The project's configuration and manifests."""
