"""Generation of a new project that depends on this package, for `oscluster init`."""
