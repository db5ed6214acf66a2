"""Parse YAML files into one merged tree that keeps the source location of each value."""
