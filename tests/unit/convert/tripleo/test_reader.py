ROLES = """
- name: Worker
  CountDefault: 1
  tags: [compute]
  networks: {InternalApi: {subnet: internal_api_subnet}}
  ServicesDefault: [OS::TripleO::Services::Sshd]
- name: Master
  tags: [primary, controller]
  networks: [External, InternalApi, Management]
  default_route_networks: [External]
  HostnameFormatDefault: '%stackname%-b-%index%'
  deprecated_param_flavor: OldMasterFlavor
- name: Idle
"""
NETWORKS = """
- {name: InternalApi, name_lower: internal_api, vip: true, ip_subnet: 10.9.0.0/24, vlan: 20}
- name: External
  subnets:
    near: {ip_subnet: 192.0.2.0/24, gateway_ip: 192.0.2.254}
    far: {ip_subnet: 198.51.100.0/24}
- {name: Management, enabled: false, ip_subnet: 10.8.0.0/24}
"""
ENVIRONMENT = """
parameter_defaults:
  MasterCount: 2
  OldMasterFlavor: control
  OvercloudWorkerFlavor: compute
  ComputeCount: 7
  NodeCreateBatchSize: 10
  InternalApiNetCidr: 10.1.0.0/24
  MasterSchedulerHints: {'capabilities:node': 'b-%index%'}
  MasterRemovalPolicies: [{resource_list: ['1']}]
  HostnameMap: {my-cloud-b-2: alice, unmatched-0: bob}
  MasterIPs:
    ctlplane: [10.5.0.10, DELETED, 10.5.0.12]
    internal_api: [10.1.0.10, DELETED, 10.77.0.12]
  ControlFixedIPs: [{ip_address: 10.5.0.9}]
"""


def test_roles_convert_to_pools(convert_sources):
    spec = convert_sources("tripleo", ENVIRONMENT, ROLES, NETWORKS).spec
    assert [(name, node.role, node.hostname, node.settings.flavor) for name, node in spec.nodes.items()] == [
        ("worker-0", "worker", "prod-worker-0", "compute"),
        ("master-0", "master", "prod-b-0", "control"),
        ("master-2", "master", "alice", "control"),
    ]
    assert spec.pools["master"].scheduler_hints == {"capabilities:node": "b-%index%"}
    assert spec.pools["master"].batch_size == 10
    assert spec.nodes["master-0"].networks == ("external", "ctlplane", "internal_api")
    assert spec.nodes["worker-0"].networks == ("ctlplane", "internal_api")


def test_networks_addresses_and_virtual_ips_are_converted(convert_sources):
    stack = convert_sources("tripleo", ENVIRONMENT, ROLES, NETWORKS).stack
    assert stack["networks"] == {
        "ctlplane": {"cidr": "10.5.0.0/24"},
        "internal_api": {"cidr": "10.1.0.0/24"},
        "external": {"cidr": "192.0.2.0/24", "gateway": "192.0.2.254", "routed": True},
    }
    assert stack["nodes"]["master-0"]["addresses"] == {"ctlplane": "10.5.0.10", "internal_api": "10.1.0.10"}
    assert stack["nodes"]["master-2"]["addresses"] == {"ctlplane": "10.5.0.12"}
    assert stack["endpoints"] == {
        "internal_api": {"pool": "master", "via": "virtual_ip", "network": "internal_api"},
        "control": {"pool": "master", "via": "virtual_ip", "network": "ctlplane", "address": "10.5.0.9"},
    }


def test_omitted_and_assumed_values_are_reported(convert_sources):
    notes = convert_sources("tripleo", ENVIRONMENT, ROLES, NETWORKS).notes
    expected_omissions = [
        "role `Idle`",
        "`Management`",
        "additional subnet",
        "`vlan`",
        "`unmatched-0`",
        "no role `Compute`",
    ]
    for expected_note in [*expected_omissions, "`ServicesDefault`", "10.77.0.12 is outside", "assumed: 10.5.0.0/24"]:
        assert expected_note in notes


def test_environment_without_roles_file_uses_default_roles(convert_sources):
    result = convert_sources(
        "tripleo", "parameter_defaults: {CephStorageCount: 2, StorageNetCidr: 10.3.0.0/24, RetryCount: 9}"
    )
    assert list(result.spec.nodes) == ["controller-0", "compute-0", "cephstorage-0", "cephstorage-1"]
    assert result.spec.nodes["cephstorage-0"].networks == ("ctlplane", "storage")
    assert "assumed: 1 `Controller`" in result.notes


def test_bare_metal_deploymentment_file_sets_counts_and_node_overrides(convert_sources):
    deployment = """
        - name: Controller
          count: 2
          defaults: {profile: control, networks: [{network: ctlplane, vif: true}]}
          instances:
          - {hostname: overcloud-controller-0, provisioned: false}
          - {hostname: carol, name: rack1-3, networks: [{network: ctlplane, fixed_ip: 192.168.24.7}]}
        """
    result = convert_sources("tripleo", deployment, NETWORKS, "- {network: external, ip_address: 192.0.2.9}")
    assert [node.hostname for node in result.spec.nodes.values()] == ["carol", "prod-controller-2"]
    assert result.stack["nodes"]["controller-1"]["addresses"] == {"ctlplane": "192.168.24.7"}
    assert result.stack["endpoints"]["public"]["address"] == "192.0.2.9"
    assert result.spec.pools["controller"].flavor == "control"
    assert "machine `rack1-3`" in result.notes


def test_ctlplane_network_ignores_enabled_false(convert_sources):
    result = convert_sources("tripleo", "- {name: ctlplane, enabled: false, ip_subnet: 10.5.0.0/24}")
    assert result.stack["networks"] == {"ctlplane": {"cidr": "10.5.0.0/24"}}
