"""Compute the resources to declare from the spec, the record and the inventory, without Pulumi or API calls."""

from oscluster.plan.inventory import CloudInventory
from oscluster.plan.plan import Plan
from oscluster.plan.planner import make_plan
from oscluster.state.record import StackRecord

__all__ = ["CloudInventory", "Plan", "StackRecord", "make_plan"]
