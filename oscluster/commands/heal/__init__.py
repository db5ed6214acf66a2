"""Reboot and replace failed nodes, for `oscluster heal`."""
