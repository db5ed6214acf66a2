"""The desired state: a stack file, loaded and validated without a cloud."""

from oscluster.spec.load import load_spec
from oscluster.spec.stack import NodeSpec, Spec

__all__ = ["NodeSpec", "Spec", "load_spec"]
