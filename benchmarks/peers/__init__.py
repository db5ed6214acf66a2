"""The benchmark cluster, defined for each tool that oscluster is compared with."""
