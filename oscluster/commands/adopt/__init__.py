"""`oscluster adopt`: read a source, describe its cluster as a stack file, and import it."""
