"""Checks that reject a plan before its first step."""
