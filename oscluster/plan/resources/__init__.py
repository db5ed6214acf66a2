"""Plan the cloud resources, with one module per resource type."""
