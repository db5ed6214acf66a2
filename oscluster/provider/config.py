"""The config that the program stores for the provider."""

from typing import TypedDict


class GuardConfig(TypedDict):
    """The provider's inputs, as stored in the state."""

    organization: str
    """The Pulumi organization, which a URN lacks."""
    project: str
    """The ID of the OpenStack project."""
    region: str
    protect: bool
    settings: str
    """The `openstack:*` config as JSON. `refresh` and `destroy` give the OpenStack provider the stored config too."""
