"""`Cluster`, which maps a plan to the other components' arguments. Only this package imports `oscluster.plan`."""

from .cluster import Cluster

__all__ = ["Cluster"]
