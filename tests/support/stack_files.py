"""Write stack files from dicts."""

import json

from tests.support.edits import merge_edits

BASE = {
    "ssh": {"allow_from": "203.0.113.0/24"},
    "flavors": {"small": {"cores": 1, "ram_mb": 1024, "disk_gb": 10}, "big": {"cores": 8, "ram_mb": 4096}},
    "networks": {"main": {"cidr": "10.10.0.0/16"}},
    "defaults": {"image": "ubuntu", "flavor": "small"},
    "pools": {"masters": {"count": 3, "floating_ip": True}, "workers": {"count": 4}},
}


def write_stack_file(path, *layers):
    content = BASE
    for layer in layers:
        content = merge_edits(content, layer)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1))
    return path


def edit_workers(**settings):
    return {"pools": {"workers": settings}}
