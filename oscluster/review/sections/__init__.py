"""Compute the findings of each section of a review."""
