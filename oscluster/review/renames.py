"""Review renamed pools, and restate an old stack file under the new pool names."""

from dataclasses import replace
from typing import Any

from oscluster.plan import Plan
from oscluster.review.review import Finding
from oscluster.spec import Spec
from oscluster.spec.models.pools import infer_role
from oscluster.spec.models.values import Model
from oscluster.state.renames import PoolRenames, rename_node

# The keys whose values are pool names.
_POOL_REFERENCE_KEYS = {"after", "pool", "from_pools"}


def review_renames(plan: Plan) -> list[Finding]:
    return [
        Finding("~", f"pool {old} -> {new} (servers, host names, volumes and addresses stay)")
        for old, new in plan.renamed_pools.items()
    ]


def rename_spec(spec: Spec, renames: PoolRenames) -> Spec:
    """Return `spec` with `renames` applied to its pools, and to every reference to them."""
    file = _rename_references(spec.file, renames)
    pools = dict(file.pools)
    for old, new in renames.items():
        pool = pools.pop(old)
        # The old name may have implied the role.
        role = pool.role or (None if infer_role(new) == spec.get_role(old) else spec.get_role(old))
        pools[new] = pool.model_copy(update={"renamed_from": old, "role": role})
    nodes = {rename_node(name, renames): entry for name, entry in file.nodes.items()}
    return replace(spec, file=file.model_copy(update={"pools": pools, "nodes": nodes}))


def _rename_references(value: Any, renames: PoolRenames, is_reference: bool = False) -> Any:
    if isinstance(value, Model):
        fields = vars(value).items()
        update = {key: _rename_references(item, renames, key in _POOL_REFERENCE_KEYS) for key, item in fields}
        return value.model_copy(update=update)
    if isinstance(value, dict):
        return {key: _rename_references(item, renames) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(_rename_references(item, renames, is_reference) for item in value)
    return renames.get(value, value) if is_reference else value
