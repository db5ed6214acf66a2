"""The decisions of an adoption that need no engine. The others are in tests/e2e/test_adopted_cluster.py."""

from types import SimpleNamespace

import pytest

from oscluster.cloud.orphans import OrphanFinder
from oscluster.operations.importer.adopted_record import build_adopted_record, check_servers
from oscluster.operations.importer.adoption_checks import is_additive
from oscluster.operations.importer.attachment_updates import list_attachment_updates
from oscluster.operations.importer.mapping import ClusterMapping, NodeMapping
from oscluster.operations.importer.provider_outputs import build_outputs
from oscluster.operations.importer.source_groups import match_security_groups
from oscluster.plan.drift.model import Correction, CorrectionKind, Drift
from oscluster.state.record import NodeRecord, ServerGroupKey, ServerRecord, StackRecord, VolumeRecord
from oscluster.state.resources import StateResource
from tests.support.stacks import make_spec

SPEC = make_spec("pools: {masters: {count: 1}, workers: {count: 2}}")
MAPPING = ClusterMapping(nodes={name: NodeMapping(server_id=name, port_ids={"main": name}) for name in SPEC.nodes})
SSH_RULE = {"direction": "ingress", "ethertype": "IPv4", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
DEFAULT_EGRESS = {"direction": "egress", "ethertype": "IPv4"}


def make_finder(**lists):
    return OrphanFinder(SimpleNamespace(project_id="p", list=lambda service, path, key, **_: lists.get(key, [])), "")


def make_cluster_finder(server_groups=(), **worker_attributes):
    server = {"status": "ACTIVE", "image": {"id": "image"}, "flavor": {"original_name": "small"}}
    servers = [server | {"id": name, "name": node.hostname} for name, node in SPEC.nodes.items()]
    servers[-1] |= worker_attributes
    ports = [{"id": name, "device_id": name} for name in SPEC.nodes]
    return make_finder(servers=servers, ports=ports, server_groups=server_groups)


def make_resource(kind, id_, **inputs):
    return StateResource({"urn": id_, "type": f"openstack:any:{kind}", "custom": True, "id": id_, "inputs": inputs})


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"metadata": {"oscluster:stack": "abc"}}, "belongs to another oscluster stack (abc)"),
        ({"status": "SHELVED_OFFLOADED"}, "openstack server unshelve workers-1"),
        ({"locked": True}, "openstack server unlock workers-1"),
        ({"name": "db"}, "is named 'db', not 'lab-workers-1'"),
        ({"id": "other"}, "the cloud has no server for workers-1"),
    ],
)
def test_server_that_cannot_be_adopted_is_reported(attributes, expected):
    (diagnostic,) = check_servers(SPEC, MAPPING, make_cluster_finder(**attributes))
    assert expected in str(diagnostic)


def test_server_groups_are_numbered_within_each_pool():
    groups = [
        {"id": "shared", "policies": ["anti-affinity"], "members": ["masters-0", "workers-0"]},
        {"id": "second", "policies": ["anti-affinity"], "members": ["workers-1"]},
    ]
    first_key = ServerGroupKey("anti-affinity")
    assert build_adopted_record(SPEC, MAPPING, make_cluster_finder(groups)).server_group_ids == {
        ("masters", first_key): "shared",
        ("workers", first_key): "shared",
        ("workers", first_key._replace(number=1)): "second",
    }


@pytest.mark.parametrize(
    ("rules", "port_ids", "owned_ids", "expected"),
    [
        ([DEFAULT_EGRESS, SSH_RULE], ["a"], ["source"], {"group": "source", "rule": "1"}),
        ([DEFAULT_EGRESS], ["a"], ["source"], {"group": "source"}),
        ([DEFAULT_EGRESS, SSH_RULE], ["a"], [], {}),
        ([DEFAULT_EGRESS, SSH_RULE], ["a", "foreign"], ["source"], {}),
        ([DEFAULT_EGRESS, SSH_RULE | {"port_range_max": 23}], ["a"], ["source"], {}),
        ([DEFAULT_EGRESS, SSH_RULE | {"remote_address_group_id": "x"}], ["a"], ["source"], {}),
        ([SSH_RULE], ["a"], ["source"], {}),
    ],
)
def test_source_group_matches_only_with_the_same_ports_and_no_other_rule(rules, port_ids, owned_ids, expected):
    inputs = {"direction": "ingress", "ethertype": "IPv4", "protocol": "tcp", "portRangeMin": 22, "portRangeMax": 22}
    declared = [
        make_resource("SecGroup", "group"),
        make_resource("SecGroupRule", "rule", securityGroupId="group", remoteIpPrefix="0.0.0.0/0", **inputs),
        make_resource("Port", "a", securityGroupIds=["group"]),
    ]
    rules = [rule | {"id": str(index), "security_group_id": "source"} for index, rule in enumerate(rules)]
    finder = make_finder(
        security_groups=[{"id": "source", "security_group_rules": rules}],
        ports=[{"id": id_, "security_groups": ["source"]} for id_ in port_ids],
    )
    matches = match_security_groups(declared, finder, owned_ids)
    assert {placeholder: match.id for placeholder, match in matches.items()} == expected


@pytest.mark.parametrize(
    ("attribute", "expected", "actual", "is_accepted"),
    [
        ("allowed_cidrs", ["0.0.0.0/0"], [], True),
        ("allowed_cidrs", ["10.0.0.0/8", "192.0.2.0/24"], ["192.0.2.0/25"], True),
        ("allowed_cidrs", ["10.0.0.0/8"], [], False),
        ("allowed_cidrs", ["192.0.2.0/25"], ["192.0.2.0/24"], False),
        ("allowed_cidrs", ["0.0.0.0/0"], ["2001:db8::/32"], False),
        ("timeout_client_data", 60_000, 50_000, True),
        ("timeout_member_data", 50_000, 60_000, False),
        ("timeout_member_data", 50_000, 0, False),
        ("members", ["10.0.0.1:80"], ["10.0.0.1:80", "10.0.0.2:80"], False),
        ("security_groups", ["a"], [], False),
    ],
)
def test_correction_that_closes_or_opens_a_connection_is_a_mismatch(attribute, expected, actual, is_accepted):
    fields = {"resource_type": "", "name": "", "id": "", "urn": "", "correction": Correction(CorrectionKind.UPDATE)}
    assert is_additive(Drift(attribute=attribute, expected=expected, actual=actual, **fields)) == is_accepted


@pytest.mark.parametrize(
    ("image", "other_ids", "owned_ids", "expected"),
    [
        ("", ["root"], ["root"], {"data": False, "root": True}),
        ("", ["root", "workload"], ["root"], {"data": False, "root": True}),
        ("", ["root"], [], {"data": False}),
        ("", ["root", "workload"], ["root", "workload"], {"data": False}),
        ({"id": "image"}, ["workload"], ["workload"], {"data": False}),
    ],
)
def test_only_an_owned_root_volume_is_deleted_with_its_server(image, other_ids, owned_ids, expected):
    attachments = [{"id": id_, "delete_on_termination": id_ == "data"} for id_ in ("data", *other_ids)]
    finder = make_finder(servers=[{"id": "s", "image": image, "os-extended-volumes:volumes_attached": attachments}])
    server = ServerRecord({}, "", (), "", "", id="s")
    record = StackRecord(nodes={"a-0": NodeRecord("a", 0, "other", server, volumes={"data": VolumeRecord(id="data")})})
    bodies = [update.request.body["volumeAttachment"] for update in list_attachment_updates(record, finder, owned_ids)]
    assert {body["volumeId"]: body["delete_on_termination"] for body in bodies} == expected


def test_outputs_have_the_api_fields_and_no_absent_list():
    network = {"mtu": 1450, "tags": ["legacy"], "segments": [{"provider:network_type": "vlan"}], "unknown": 1}
    outputs = build_outputs("openstack:networking/network:Network", {"name": "net"}, network)
    expected = {"name": "net", "mtu": 1450, "allTags": ["legacy"], "tags": [], "segments": []}
    assert (expected | {"availabilityZoneHints": []}).items() <= outputs.items()
    assert "unknown" not in outputs
