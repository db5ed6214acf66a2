"""Read the report of `oscluster status`."""

import json


def get_stale_nodes(harness):
    reports = json.loads(harness.run_oscluster("status", harness.stack, "--format", "json").stdout)
    return reports[harness.stack]["stale"]
