"""Describe running servers, and the resources around them, as a stack file. Only `live_cloud` sends requests."""
