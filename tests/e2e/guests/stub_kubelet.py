"""A kubelet that runs no container: it registers its node, marks its pods ready, and completes their deletion.

It runs inside a guest, as: python3 stub_kubelet.py API_ADDRESS
"""

import json
import socket
import ssl
import sys
import time
from urllib.request import Request, urlopen

TOKEN = "test-administrator"
READY_CONDITION = {"type": "Ready", "status": "True"}
SYNC_SECONDS = 2


def open_api(address, path, method="GET", body=None, timeout=20):
    """Return the response to a request. The API server's certificate is self-signed."""
    content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": content_type}
    request = Request(
        f"https://{address}:6443/api/v1/{path}", body and json.dumps(body).encode(), headers, method=method
    )
    return urlopen(request, context=ssl._create_unverified_context(), timeout=timeout)


def call_api(*arguments):
    with open_api(*arguments) as response:
        return json.load(response)


def register_node(address, name):
    if not call_api(address, f"nodes?fieldSelector=metadata.name={name}")["items"]:
        status = {"conditions": [READY_CONDITION], "capacity": {"pods": "10"}}
        call_api(address, "nodes", "POST", {"metadata": {"name": name, "labels": {"host": name}}, "status": status})
    # The node lifecycle controller, which would remove the `not-ready` taint, is not running.
    call_api(address, f"nodes/{name}", "PATCH", {"spec": {"taints": None}})


def sync_pods(address, name):
    for pod in call_api(address, f"namespaces/default/pods?fieldSelector=spec.nodeName={name}")["items"]:
        path = f"namespaces/default/pods/{pod['metadata']['name']}"
        if "deletionTimestamp" in pod["metadata"]:
            call_api(address, f"{path}?gracePeriodSeconds=0", "DELETE")
        elif pod["status"]["phase"] == "Pending":
            call_api(
                address, f"{path}/status", "PATCH", {"status": {"phase": "Running", "conditions": [READY_CONDITION]}}
            )


def run_kubelet(address, name):
    # It registers only once, because `drain` deletes the node while its server is still running.
    step = register_node
    while True:
        try:
            step(address, name)
            step = sync_pods
        except OSError as error:
            print(error, file=sys.stderr)
        time.sleep(SYNC_SECONDS)


if __name__ == "__main__":
    run_kubelet(sys.argv[1], socket.gethostname())
