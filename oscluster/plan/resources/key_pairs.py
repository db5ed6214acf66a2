"""The SSH key pair, and the digests of the keys."""

from collections.abc import Collection
from itertools import count

from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.resources.plans import KeyPairPlan
from oscluster.state.digests import compute_digest

# Hashed instead of the public key if the stack generates the key.
_GENERATED_KEY = "generated"
GENERATED_KEY_DIGEST = compute_digest(_GENERATED_KEY)


def _strip_comment(public_key: str) -> str:
    return " ".join(public_key.split()[:2])


def compute_key_digests(context: PlanContext) -> dict[str, str]:
    """Return digests of the keys, not of the key pair's name, so that another user's pair makes no node stale."""
    ssh = context.spec.file.ssh
    more_keys = sorted(set(map(_strip_comment, ssh.more_keys.values())))
    primary_key = _strip_comment(ssh.public_key) if ssh.public_key else ssh.existing_keypair or _GENERATED_KEY
    return {"key": compute_digest(primary_key)} | ({"more_keys": compute_digest(more_keys)} if more_keys else {})


def plan_key_pair(context: PlanContext, digests_in_use: Collection[str | None], *, is_creating: bool) -> KeyPairPlan:
    """Return the key pair's plan. `digests_in_use` has the key digests of the servers that remain."""
    ssh = context.spec.file.ssh
    keeps_private_key = context.record.has_private_key and GENERATED_KEY_DIGEST in digests_in_use
    if ssh.existing_keypair:
        context.find_resource(ResourceKind.KEY_PAIR, ssh.existing_keypair, ("ssh", "existing_keypair"), is_creating)
        return KeyPairPlan(existing_name=ssh.existing_keypair, name_suffixes=(), keeps_private_key=keeps_private_key)
    digest = compute_key_digests(context)["key"]
    recorded = {suffix: name for suffix, name in sorted(context.record.key_pairs.items()) if suffix.startswith(digest)}
    user_key_pairs = context.get_resources_by_id(ResourceKind.KEY_PAIR)
    usable_suffixes = (suffix for suffix, name in recorded.items() if user_key_pairs is None or name in user_key_pairs)
    unused_suffixes = (suffix for number in count() if (suffix := f"{digest}-{number}") not in recorded)
    current_suffix = next(usable_suffixes, None) or next(unused_suffixes)
    return KeyPairPlan(
        public_key=ssh.public_key,
        name_suffixes=tuple(dict.fromkeys([current_suffix, *recorded])),
        keeps_private_key=keeps_private_key,
    )
