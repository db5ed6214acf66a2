"""A minimal Heat client, which has less overhead and a shorter poll interval than python-heatclient.

Usage: python -m benchmarks.peers.heat create|update|preview|delete NODE_COUNT [WORKER_IMAGE]
"""

import sys
import time
from pathlib import Path
from typing import TypedDict

import openstack
from openstack.proxy import Proxy

from benchmarks import cluster

STACK_NAME = "bench"
POLL_INTERVAL_SECONDS = 0.5
TEMPLATE_DIRECTORY = Path(__file__).parent


class HeatStack(TypedDict):
    id: str
    stack_status: str
    stack_status_reason: str


def fetch_stack(heat: Proxy) -> HeatStack:
    query = {"name": STACK_NAME, "show_deleted": True}
    stacks: list[HeatStack] = heat.get("/stacks", params=query, raise_exc=True).json()["stacks"]
    return stacks[0]


def run_operation(operation: str, node_count: int, worker_image: str = cluster.IMAGE) -> None:
    heat = openstack.connect().orchestration
    body = {
        "template": (TEMPLATE_DIRECTORY / "heat_cluster.yaml").read_text(),
        "files": {"heat_node.yaml": (TEMPLATE_DIRECTORY / "heat_node.yaml").read_text()},
        "parameters": cluster.build_template_parameters(node_count, worker_image),
    }
    if operation == "preview":
        path = f"/stacks/{STACK_NAME}/{fetch_stack(heat)['id']}/preview?show_nested=true"
        changes = heat.put(path, json=body, raise_exc=True).json()["resource_changes"]
        print({change: len(resources) for change, resources in changes.items()})
        return
    if operation == "create":
        heat.post("/stacks", json=body | {"stack_name": STACK_NAME}, raise_exc=True)
    elif operation == "delete":
        heat.delete(f"/stacks/{STACK_NAME}/{fetch_stack(heat)['id']}", raise_exc=True)
    else:
        heat.put(f"/stacks/{STACK_NAME}/{fetch_stack(heat)['id']}", json=body, raise_exc=True)
    while (stack := fetch_stack(heat))["stack_status"] != f"{operation.upper()}_COMPLETE":
        if stack["stack_status"].endswith("FAILED"):
            sys.exit(f"{stack['stack_status']}: {stack['stack_status_reason']}")
        time.sleep(POLL_INTERVAL_SECONDS)


if __name__ == "__main__":
    run_operation(sys.argv[1], int(sys.argv[2]), *sys.argv[3:])
