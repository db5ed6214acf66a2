"""Find the Pulumi project and its stack files, on disk and in git."""
