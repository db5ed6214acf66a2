"""The host's part of a sandbox with guests: its requirements, images and network."""
