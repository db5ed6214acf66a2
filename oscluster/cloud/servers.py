"""Nova's requests for a single server."""

from typing import Any

lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.plan.api_objects import Server


def fetch_server(cloud: OpenStackClient, server_id: str) -> Server:
    server: Server = cloud.get("compute", f"servers/{server_id}")["server"]
    return server


def send_server_action(cloud: OpenStackClient, server_id: str, action: str, arguments: object = None) -> Any:
    return cloud.request("POST", "compute", f"servers/{server_id}/action", {action: arguments})
