"""Designate queries, and the drift cases of DNS records, HTTP monitors and added listeners."""

import sqlite3
import uuid
from contextlib import closing

from oscluster.plan.drift.model import EXISTENCE
from tests.e2e.drift_changes import Case, change_fields, delete_object


def create_zone(harness, name=None):
    """Create a zone and return it. Zone names are unique across projects, so the default is random."""
    body = {"name": name or f"z{uuid.uuid4().hex[:8]}.example.org.", "email": "ops@example.org"}
    return harness.cloud.dns.post("/zones", json=body, raise_exc=True).json()


def create_record_set(harness, zone, name, record_type, *records):
    body = {"name": f"{name}.{zone['name']}", "type": record_type, "records": records}
    return harness.cloud.dns.post(f"/zones/{zone['id']}/recordsets", json=body, raise_exc=True).json()


def get_record_sets(harness, zone):
    """Return the zone's record sets other than its SOA and NS, by relative name and type."""
    record_sets = harness.cloud.dns.get(f"/zones/{zone['id']}/recordsets?limit=max").json()["recordsets"]
    return {
        (each["name"].removesuffix(f".{zone['name']}"), each["type"]): each
        for each in record_sets
        if each["type"] not in ("SOA", "NS")
    }


def get_records(harness, zone):
    return {key: each["records"] for key, each in get_record_sets(harness, zone).items()}


def change_record_set(name, field, value):
    def apply_change(cluster):
        cluster.send_request("PUT", "RecordSet", cluster.get_path("RecordSet", name), {field: value})

    def read_value(cluster):
        return cluster.send_request("GET", "RecordSet", cluster.get_path("RecordSet", name)).json()[field]

    return Case("RecordSet", name, field, apply_change, read_value)


def fail_record_set(name):
    def apply_change(cluster):
        """Write the status as the worker would: no API request causes it."""
        record_set_id = uuid.UUID(cluster.get_id("RecordSet", name).partition("/")[2]).hex
        with (
            closing(sqlite3.connect(cluster.harness.sandbox.root / "db/designate.db", timeout=60)) as database,
            database,
        ):
            database.execute("UPDATE records SET status = 'ERROR' WHERE recordset_id = ?", [record_set_id])

    return Case("RecordSet", name, "status", apply_change, change_record_set(name, "status", None).read_value)


def add_listener(name):
    def apply_change(cluster):
        body = {
            "listener": {
                "loadbalancer_id": cluster.get_id("LoadBalancer", name),
                "protocol": "TCP",
                "protocol_port": 22,
            }
        }
        return cluster.send_request("POST", "Listener", "lbaas/listeners", body).json()["listener"]["id"]

    return Case(
        "Listener",
        name,
        EXISTENCE,
        apply_change,
        lambda cluster: cluster.fetch_object("LoadBalancer", name)["listeners"],
    )


# For stacks/examples/kubespray.yaml.
CORRECTABLE_CASES = [
    change_record_set("masters-0", "records", ["192.0.2.1", "192.0.2.2"]),
    change_record_set("masters-0", "ttl", 60),
    change_record_set("workers-0", "description", "edited"),
    delete_object("RecordSet", "apps"),
    *change_fields("Monitor", "api", max_retries_down=9, http_method="HEAD", url_path="/", expected_codes="404"),
    add_listener("api"),
]
FAILED_RECORD_SET = fail_record_set("masters-0")
