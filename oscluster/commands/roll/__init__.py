"""Replace stale nodes in a sliding window, for `oscluster roll`."""
