"""Clusters that other tools build for the tests of `oscluster adopt`."""
