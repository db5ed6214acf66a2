"""Share list responses between the plans of one command."""

from copy import copy
from typing import Any

from oscluster.cloud.client import OpenStackClient


def cache_lists(cloud: OpenStackClient) -> OpenStackClient:
    """Return a copy of `cloud` that sends each distinct list request once. Use it only before the first write."""
    responses: dict[str, list[Any]] = {}

    def list_once(service: str, path: str, key: str, **query: object) -> list[Any]:
        if (request := repr((service, path, sorted(query.items())))) not in responses:
            responses[request] = cloud.list(service, path, key, **query)
        return list(responses[request])

    cached = copy(cloud)
    vars(cached)["list"] = list_once
    return cached
