"""Review stack files offline, for `oscluster diff`."""
