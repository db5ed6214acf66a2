"""Validate a parsed stack file, without a cloud."""
