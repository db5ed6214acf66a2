"""Access a deployed stack through the Pulumi CLI."""
