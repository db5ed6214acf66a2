"""Convert cloud resources to entries of Pulumi's state."""
