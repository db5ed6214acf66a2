"""Report the health of a stack's nodes, for `oscluster status`."""
