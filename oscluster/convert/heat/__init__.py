"""Reader for Heat templates and environment files."""
