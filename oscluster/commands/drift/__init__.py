"""Report and correct the differences between a deployed stack and the cloud, for `oscluster drift`."""
