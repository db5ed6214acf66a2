"""A real OpenStack control plane on loopback, with fake backends or with guests that boot."""

from oscluster.sandbox.control import Sandbox
from oscluster.sandbox.daemon.access_log import Request
from oscluster.sandbox.daemon.settings import RequestFault
from oscluster.sandbox.projects import Project

__all__ = ["Project", "Request", "RequestFault", "Sandbox"]
