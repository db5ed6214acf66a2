"""Plan Magnum cluster templates, clusters and node groups."""
