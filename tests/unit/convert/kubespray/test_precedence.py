import pytest


def render_nodes(variable="k8s_nodes", **attributes_by_name):
    entries = (f'{name} = {{ flavor = "f", {attributes} }}' for name, attributes in attributes_by_name.items())
    return f"{variable} = {{\n" + "\n".join(entries) + "\n}\n"


@pytest.mark.parametrize("node_type", ["node", "master"])
def test_node_root_volume_overrides_size_and_type_separately(convert_sources, node_type):
    text = f'{node_type}_root_volume_size_in_gb = 50\n{node_type}_volume_type = "ssd"\n' + render_nodes(
        f"k8s_{node_type}s",
        a="",
        b="root_volume_size_in_gb = 0",
        c="root_volume_size_in_gb = 9",
        d='volume_type = "hdd"',
    )
    volumes = [node.settings.root_volume for node in convert_sources("kubespray", text).spec.nodes.values()]
    assert [volume and (volume.size_gb, volume.type) for volume in volumes] == [
        (50, "ssd"),
        None,
        (9, "ssd"),
        (50, "hdd"),
    ]


def test_reserved_floating_ip_requires_floating_ip(convert_sources):
    text = render_nodes(
        a='floating_ip = false, reserved_floating_ip = "203.0.113.5"',
        b='floating_ip = true, reserved_floating_ip = "203.0.113.6"',
    )
    result = convert_sources("kubespray", text)
    assert [str(node.settings.floating_ip) for node in result.spec.nodes.values()] == ["False", "203.0.113.6"]
    assert "`reserved_floating_ip` of node `a`" in result.notes


@pytest.mark.parametrize(
    ("variables", "expected_images"),
    [
        ('image = "base"\nimage_master = "m"', ["base", "m", "m", "base"]),
        ('image_uuid = "id"\nimage_master = "m"', ["id", "id", "id", "id"]),
        ('image_uuid = "id"\nimage_master_uuid = "m"', ["id", "m", "m", "id"]),
    ],
)
def test_image_precedence_matches_kubespray(convert_sources, variables, expected_images):
    counts = "".join(f"number_of_{suffix} = 1\n" for suffix in ("bastions", "etcd", "k8s_masters", "k8s_nodes"))
    pools = convert_sources("kubespray", counts + variables).spec.pools
    assert [pool.image for pool in pools.values()] == expected_images


def test_variable_that_kubespray_does_not_define_opens_no_port(convert_sources):
    text = "number_of_etcd = 1\netcd_allowed_ports = [{ port_range_min = 2379, port_range_max = 2379 }]"
    result = convert_sources("kubespray", text)
    assert result.spec.pools["etcd"].ingress == ()
    assert "omitted: `etcd_allowed_ports`" in result.notes


def test_counted_workers_with_root_volume_have_no_floating_ip(convert_sources):
    result = convert_sources("kubespray", "number_of_k8s_nodes = 1\nnode_root_volume_size_in_gb = 20")
    assert result.spec.pools["workers"].floating_ip is False
    assert "omitted: the floating IPs" in result.notes


def test_named_master_hostname_matches_kubespray(convert_sources):
    nodes = convert_sources("kubespray", render_nodes("k8s_masters", first="etcd = true")).spec.nodes
    assert nodes["masters-0"].hostname == "prod-k8s-first"


def test_each_server_group_converts_to_one_pool(convert_sources):
    text = 'node_server_group_policy = "soft-affinity"\n'
    text += 'additional_server_groups = { web = { policy = "anti-affinity" }, db = { policy = "anti-affinity" } }\n'
    text += render_nodes(a='server_group = "web"', b='server_group = "db"', c='server_group = "web"', d="")
    pools = convert_sources("kubespray", text).spec.pools
    assert {name: (pool.count, pool.affinity) for name, pool in pools.items()} == {
        "workers-web": (2, "anti-affinity"),
        "workers-db": (1, "anti-affinity"),
        "workers": (1, "soft-affinity"),
    }


def test_server_group_of_both_worker_pools_is_reported(convert_sources):
    text = 'number_of_k8s_nodes = 1\nnumber_of_k8s_nodes_no_floating_ip = 1\nnode_server_group_policy = "affinity"'
    assert (
        "omitted: the policy between the pools `workers`, `private-workers`" in convert_sources("kubespray", text).notes
    )
