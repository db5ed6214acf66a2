"""The machines of a cluster on OpenStack, from one YAML file, safe to change."""
