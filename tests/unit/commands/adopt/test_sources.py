import base64
import gzip
import json
import shlex
from email import message_from_string
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from hashlib import sha1

import pytest

from oscluster.commands.adopt.sources.heat import read_heat_stack
from oscluster.commands.adopt.sources.heat_release import check_release
from oscluster.commands.adopt.sources.heat_stack import HeatStack
from oscluster.commands.adopt.sources.name_patterns import select_servers
from oscluster.commands.adopt.sources.terraform import read_terraform_state
from oscluster.errors import OsclusterError

SERVERS = {server_id: {"name": f"node-{server_id}"} for server_id in "abcde"}
SERVER_TYPE = "openstack_compute_instance_v2"


def list_positions(source):
    return {server.id: (server.pool, server.index) for server in source.servers}


def build_resource(name, instances, module=None, resource_type=SERVER_TYPE, mode="managed"):
    """Return a resource of a Terraform state. `instances` has the attributes by index key."""
    return ({"module": module} if module else {}) | {
        "mode": mode,
        "type": resource_type,
        "name": name,
        "provider": 'provider["registry.terraform.io/terraform-provider-openstack/openstack"]',
        "instances": [{"index_key": key, "attributes": attributes} for key, attributes in instances.items()],
    }


@pytest.fixture
def read_state(tmp_path):
    def read(*resources, text=None):
        (path := tmp_path / "state.json").write_text(text or json.dumps({"version": 4, "resources": resources}))
        return read_terraform_state(path, SERVERS)

    return read


def test_terraform_pools_come_from_resources_modules_and_keys(read_state):
    source = read_state(
        build_resource("k8s_master", {0: {"id": "a"}}, "module.compute"),
        build_resource("this", {None: {"id": "b"}}, "module.storage[3]"),
        build_resource("vm", {"gpu-1": {"id": "c"}, "edge-2": {"id": "d"}}),
        build_resource("bastion", {None: {"id": "e"}}, mode="data"),
    )
    assert list_positions(source) == {"a": ("masters", 0), "b": ("storage", 3), "c": ("gpu", 1), "d": ("edge", 2)}


def test_terraform_release_removes_only_managed_openstack_resources(read_state):
    source = read_state(
        build_resource("node", {0: {"id": "a"}, 1: {"id": "deleted"}}, """module.pool["it's"]"""),
        build_resource("net", {None: {"id": "net"}}, resource_type="openstack_networking_network_v2", mode="data"),
        build_resource("record", {None: {"id": "record"}}, resource_type="aws_route53_record"),
    )
    arguments = shlex.split(source.release_commands[0].replace("\\\n", ""))
    assert arguments == ["terraform", "state", "rm", f"""module.pool["it's"].{SERVER_TYPE}.node"""]
    assert source.owned_ids == {"a", "deleted"}
    assert ["deleted" in source.warnings[0], "aws_route53_record" in source.warnings[1]] == [True, True]


@pytest.mark.parametrize("association", ["floatingip_associate", "router_routes", "port_secgroup_associate"])
def test_terraform_does_not_own_the_object_of_an_association(read_state, association):
    source = read_state(
        build_resource("node", {0: {"id": "a"}}),
        build_resource("ip", {0: {"id": "created"}}, resource_type="openstack_networking_floatingip_v2"),
        build_resource("link", {0: {"id": "used"}}, resource_type=f"openstack_networking_{association}_v2"),
    )
    assert source.owned_ids == {"a", "created"}
    assert f"{association}_v2.link" in source.release_commands[0]


def test_terraform_object_with_flat_attributes_is_read(read_state):
    resource = build_resource("node", {}) | {"instances": [{"attributes_flat": {"id": "a"}}]}
    assert list_positions(read_state(resource)) == {"a": ("node", None)}


def test_terraform_user_data_is_found_by_its_digest(read_state):
    texts = ["#!/bin/sh\n", base64.b64encode(gzip.compress(b"#cloud-config\n")).decode(), "not in the state"]
    digests = [*(sha1(text.encode()).hexdigest() for text in texts), None]
    source = read_state(
        build_resource("node", {index: {"id": "abcd"[index], "user_data": digests[index]} for index in range(4)}),
        build_resource(
            "init", {0: {"rendered": texts[0]}, 1: {"rendered": texts[1]}}, None, "cloudinit_config", "data"
        ),
    )
    assert [server.user_data for server in source.servers] == ["#!/bin/sh\n", "#cloud-config\n", None, ""]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("resource {}", "is not a Terraform state"),
        ("[1]", "is not a Terraform state"),
        ('{"version": 4, "resources": [{}]}', "is not a Terraform state"),
        ('{"version": 3, "modules": []}', "not a state of format 4"),
        ('{"encrypted_data": "x"}', "the state is encrypted"),
        ('{"version": 4, "resources": []}', f"has no {SERVER_TYPE}"),
        (json.dumps({"version": 4, "resources": [build_resource("n", {0: {"id": "z"}})]}), "is in this project"),
        (json.dumps({"version": 4, "resources": [build_resource("n", {0: {"id": []}})]}), "is in this project"),
    ],
)
def test_unusable_terraform_state_is_rejected(read_state, text, expected_message):
    with pytest.raises(OsclusterError, match=expected_message):
        read_state(text=text)


@pytest.mark.parametrize(
    ("selectors", "expected_message"),
    [
        (["node-*"], "is not POOL=GLOB"),
        (["my pool=node-*"], "is not POOL=GLOB"),
        (["workers=worker-*"], "no server of the project matches"),
        (["masters=node-a", "workers=node-*"], "'node-a' matches the pools masters and workers"),
    ],
)
def test_invalid_server_selector_is_rejected(selectors, expected_message):
    with pytest.raises(OsclusterError, match=expected_message):
        select_servers(selectors, SERVERS)


class FakeHeat:
    """The stack `root`. `resources` has the stack ID, name, type and physical ID of each resource."""

    def __init__(self, resources, definitions, parameters=None):
        self.resources = [
            {
                "resource_name": name,
                "resource_type": resource_type,
                "resource_status": "CREATE_COMPLETE",
                "physical_resource_id": physical_id,
                "links": [{"rel": "stack", "href": f"http://heat/v1/project/stacks/k8s/{stack_id}"}],
            }
            for stack_id, name, resource_type, physical_id in resources
        ]
        self.responses = {
            "stacks/k8s/root/template": {"heat_template_version": "queens", "resources": definitions},
            "stacks/k8s/root/files": {"file:///init.sh": "echo $A"},
            "stacks/k8s/root": {"stack": {"parameters": parameters}},
            "software_configs/config-id": {"software_config": {"config": "#cloud-config"}},
        }

    def list(self, *_, **__):
        return self.resources

    def get(self, _service, path, **_):
        return self.responses[path]

    def build_stack(self, status="CREATE_COMPLETE"):
        return HeatStack(self, {"id": "root", "stack_name": "k8s", "stack_status": status})

    def read_source(self, **settings):
        return read_heat_stack(self.build_stack(), SERVERS, "prod", settings)


def test_heat_pools_come_from_groups_and_numbered_resources():
    resources = [
        ("root", "workers", "OS::Heat::ResourceGroup", "group"),
        ("group", "7", "node.yaml", "member"),
        ("member", "server", "My::Server", "a"),
        ("root", "edge", "OS::Heat::AutoScalingGroup", "scaling"),
        ("scaling", "qx4mbn2ltv55", "OS::Nova::Server", "b"),
        ("root", "master_1", "OS::Nova::Server", "c"),
        ("root", "master_2", "OS::Nova::Server", "d"),
        ("root", "office", "OS::Neutron::Net", "network"),
        ("root", "share", "OS::Manila::Share", "share"),
    ]
    source = FakeHeat(resources, {"office": {"external_id": "network"}}).read_source()
    assert list_positions(source) == {"a": ("workers", 7), "b": ("edge", None), "c": ("master", 1), "d": ("master", 2)}
    assert source.owns("a")
    assert not source.owns("network")
    assert source.unsupported_types == ["OS::Manila::Share"]


def test_heat_does_not_own_what_it_only_attached():
    resources = [
        ("root", "server", "OS::Nova::Server", "a"),
        ("root", "logs", "Site::Cinder::Volume", "created"),
        ("root", "logs_attachment", "OS::Cinder::VolumeAttachment", "created"),
        ("root", "attachment", "OS::Cinder::VolumeAttachment", "volume"),
        ("root", "routes", "OS::Neutron::ExtraRouteSet", "router"),
    ]
    source = FakeHeat(resources, {}).read_source()
    assert source.owned_ids == {"a", "created"}
    assert source.resource_names["created"] == "logs"


def test_heat_release_deletes_the_stack_by_id_in_the_cloud_of_the_config():
    source = FakeHeat([("root", "server", "OS::Nova::Server", "a")], {}).read_source(cloud="my cloud", region="east")
    assert shlex.split(source.release_commands[0].partition("&&")[2]) == [
        *("openstack", "--os-cloud=my cloud", "--os-region-name=east", "stack", "delete", "root")
    ]


def test_heat_release_rejects_a_failed_member_of_a_scaling_group():
    resources = [("root", "edge", "OS::Heat::AutoScalingGroup", "scaling"), ("scaling", "qx4", "OS::Nova::Server", "a")]
    heat = FakeHeat(resources, {})
    check_release(heat.build_stack())
    heat.resources[1]["resource_status"] = "CHECK_FAILED"
    with pytest.raises(OsclusterError, match="an update would delete it"):
        check_release(heat.build_stack())


def test_heat_release_rejects_a_failed_update_other_than_its_own():
    resources = [("root", "server", "OS::Nova::Server", "a")]
    check_release(FakeHeat(resources, {"server": {"deletion_policy": "Retain"}}).build_stack("UPDATE_FAILED"))
    with pytest.raises(OsclusterError, match="would apply its pending changes"):
        check_release(FakeHeat(resources, {"server": {}}).build_stack("UPDATE_FAILED"))


@pytest.mark.parametrize(
    ("expression", "expected_user_data"),
    [
        (
            {"str_replace": {"template": {"get_file": "file:///init.sh"}, "params": {"$A": {"get_param": "a"}}}},
            "echo 1",
        ),
        ({"list_join": ["\n", ["x", {"get_resource": "server"}]]}, "x\na"),
        ({"get_resource": "config"}, "#cloud-config"),
        ({"get_param": "hidden"}, None),
        ({"list_join": ["", ["x", {"get_attr": ["port", "fixed_ips"]}]]}, None),
    ],
)
def test_heat_user_data_is_evaluated_completely_or_not_at_all(expression, expected_user_data):
    resources = [("root", "server", "OS::Nova::Server", "a"), ("root", "config", "OS::Heat::CloudConfig", "config-id")]
    heat = FakeHeat(resources, {"server": {"properties": {"user_data": expression}}}, {"a": "1", "hidden": "******"})
    assert heat.read_source().servers[0].user_data == expected_user_data


def test_heat_user_data_does_not_depend_on_a_random_mime_boundary():
    resources = [("root", "server", "OS::Nova::Server", "a"), ("root", "mime", "OS::Heat::MultipartMime", "config-id")]
    heat = FakeHeat(resources, {"server": {"properties": {"user_data": {"get_resource": "mime"}}}})
    texts = set()
    for _ in range(2):
        config = MIMEMultipart(_subparts=[MIMEText("#cloud-config")]).as_string()
        heat.responses["software_configs/config-id"] = {"software_config": {"config": config}}
        texts.add(heat.read_source().servers[0].user_data)
    [text] = texts
    assert [part.get_payload() for part in message_from_string(text).get_payload()] == ["#cloud-config"]
