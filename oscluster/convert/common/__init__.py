"""Types and helpers that the readers share."""
