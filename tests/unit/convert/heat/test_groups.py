import pytest
import yaml

from tests.unit.convert.heat.builders import make_group, make_reference, make_resource, make_server


def make_member(server_group):
    return make_server(scheduler_hints={"group": make_reference(server_group)})


@pytest.mark.parametrize("function", ["get_resource", "Ref"])
def test_instance_group_converts_to_pool(convert_resources, function):
    result = convert_resources(
        launch=make_resource(
            "AWS::AutoScaling::LaunchConfiguration",
            ImageId="debian",
            InstanceType="small",
            KeyName="ops",
            SecurityGroups=["site"],
            NovaSchedulerHints=[{"Key": "rack", "Value": "r1"}],
            KernelId="k",
        ),
        workers=make_resource(
            "Heat::InstanceGroup",
            Size=3,
            LaunchConfigurationName={function: "launch"},
            Tags=[{"Key": "tier", "Value": "web"}],
        ),
    )
    pool = result.spec.pools["workers"]
    assert (pool.count, pool.image, pool.flavor, pool.security_groups) == (3, "debian", "small", ("site",))
    assert (pool.metadata, pool.scheduler_hints) == ({"tier": "web"}, {"rack": "r1"})
    assert result.stack["ssh"] == {"existing_keypair": "ops"}
    assert "`KernelId` of `launch`" in result.notes


@pytest.mark.parametrize("inner_count", [2, 60])
def test_each_member_of_nested_group_keeps_its_settings(convert_resources, inner_count):
    inner_group = make_group(inner_count, make_server(metadata={"rack": "r%rack%"}))
    nodes = convert_resources(racks=make_group(2, inner_group, index_var="%rack%")).spec.nodes
    assert [node.settings.metadata["rack"] for node in nodes.values()] == ["r0"] * inner_count + ["r1"] * inner_count


def test_parameter_in_nested_group_expands_both_index_variables(convert_sources):
    group = make_group(2, make_group(2, make_server(name={"get_param": "name"})), index_var="%rack%")
    template = {"parameters": {"name": {"default": "r%rack%-n%index%"}}, "resources": {"racks": group}}
    nodes = convert_sources("heat", yaml.safe_dump(template)).spec.nodes
    assert [node.hostname for node in nodes.values()] == ["r0-n0", "r0-n1", "r1-n0", "r1-n1"]


def test_nested_groups_with_same_name_get_name_and_role_of_outer_group(convert_resources, write_file):
    write_file("rack.yaml", yaml.safe_dump({"resources": {"nodes": make_group(2, make_server())}}))
    rack = {"type": "rack.yaml"}
    pools = convert_resources(masters=make_group(1, rack), workers=make_group(2, rack)).spec
    assert [(node.pool, node.role) for node in pools.nodes.values()] == [
        *[("masters-nodes", "master")] * 2,
        *[("workers-nodes", "worker")] * 4,
    ]


def test_server_group_rule_converts_to_max_server_per_host(convert_resources):
    spread = make_resource("Nova::ServerGroup", rules={"max_server_per_host": 2})
    pool = convert_resources(spread=spread, web=make_group(4, make_member("spread"))).spec.pools["web"]
    assert (pool.affinity, pool.max_server_per_host) == ("anti-affinity", 2)


def test_servers_of_different_server_groups_are_in_different_pools(convert_resources):
    result = convert_resources(
        **{name: make_resource("Nova::ServerGroup") for name in ("blue", "green")},
        **{f"web{index}": make_member(name) for index, name in enumerate(["blue", "green", "blue"])},
    )
    assert {name: pool.count for name, pool in result.spec.pools.items()} == {"web-blue": 2, "web-green": 1}


def test_server_group_of_several_pools_is_reported(convert_resources):
    member = make_member("spread")
    result = convert_resources(spread=make_resource("Nova::ServerGroup"), db=member, web=member)
    assert "spread: omitted: the policy between the pools `db`, `web`" in result.notes


@pytest.mark.parametrize("count", [3, 60])
def test_server_group_of_each_member_does_not_constrain_pool(convert_resources, write_file, count):
    resources = {"spread": make_resource("Nova::ServerGroup"), "server": make_member("spread")}
    write_file("node.yaml", yaml.safe_dump({"resources": resources}))
    result = convert_resources(web=make_group(count, {"type": "node.yaml"}))
    assert [(pool.count, pool.affinity) for pool in result.spec.pools.values()] == [(count, "none")]
    assert "omitted: a separate server group for each member" in result.notes


def test_config_drive_is_converted(convert_resources):
    pools = convert_resources(db=make_server(config_drive=True), web=make_server(config_drive=False)).spec.pools
    assert [pool.config_drive for pool in pools.values()] == [True, False]
