"""The guarantees, as assertions that compare the cloud and the state with the model."""

from tests.e2e.soak import stack_file
from tests.e2e.soak.stack_file import filter_present, get_pool_name

_STATUS = {"up": "ACTIVE", "stopped": "SHUTOFF", "error": "ERROR"}


def check_nothing_deleted(before, current, retained_objects):
    for object_key in retained_objects:
        assert before.objects[object_key][0] in current.objects.get(object_key, ()), (
            f"guarantee 1: lost the {' '.join(object_key)}"
        )


def check_cloud_matches_model(cluster, snapshot):
    """Assert that the cloud has exactly the model's resources, attached, plus ports for a node's next server."""
    desired, objects = stack_file.resolve_nodes(cluster.file), cluster.list_objects()
    unattached_ports = {("port", name, network) for name, entry in desired.items() for network in entry["networks"]}
    assert not (missing := objects - snapshot.objects.keys()), f"guarantee 4: the cloud lacks {missing}"
    assert not (extra := snapshot.objects.keys() - objects - unattached_ports), f"left in the cloud: {extra}"
    assert not (duplicates := [object_key for object_key, matches in snapshot.objects.items() if matches[1:]]), (
        f"duplicated: {duplicates}"
    )
    roots = [volume for volume in snapshot.volumes if not volume["name"]]
    assert len(roots) <= sum(bool(cluster.nodes[name].boot_settings["root_volume"]) for name in snapshot.servers), roots
    for name, node in cluster.nodes.items():
        server = snapshot.servers.get(name)
        assert (server and server["status"]) == _STATUS.get(node.health), f"{name} should be {node.health}"
        assert node.address in (None, snapshot.get_address("port", name, "main")), f"{name} is not at {node.address}"
        for key, volume in node.volumes.items():
            (actual,) = (item for item in snapshot.volumes if item["id"] == snapshot.get_id("volume", name, key))
            assert (actual["size"], actual["availability_zone"]) == (volume["size_gb"], volume["zone"]), actual
            attached_server_ids = [attachment["server_id"] for attachment in actual["attachments"]]
            assert node.health not in ("up", "stopped") or attached_server_ids == [node.server], (
                f"guarantee 4: {name} lacks {key}"
            )
        if node.health in ("up", "stopped"):
            _check_server(cluster.file, name, node, desired[name], snapshot)


def _check_server(file, name, node, entry, snapshot):
    server, boot_settings = snapshot.servers[name], node.boot_settings
    attached_port_ids = {port["id"] for port in snapshot.ports if port["device_id"] == server["id"]}
    assert attached_port_ids == {snapshot.get_id("port", name, network) for network in boot_settings["networks"]}, (
        f"guarantee 4: ports of {name}"
    )
    assert server["flavor"]["original_name"] == boot_settings["flavor"], f"the flavor of {name}"
    assert bool(server["image"]) != bool(boot_settings["root_volume"]), f"the root disk of {name}"
    assert not (server["image"] and node.image_id) or server["image"]["id"] == node.image_id, f"the image of {name}"
    assert server["metadata"].get("rack") == entry["metadata"].get("rack"), f"the metadata of {name}"
    assert sorted(server["tags"]) == file.get("tags", []), f"the tags of {name}"


def check_in_place_updates(cluster, snapshot):
    main = cluster.file["networks"]["main"]
    (subnet,) = (
        subnet for subnet in snapshot.harness.list_neutron_resources("subnets") if subnet["cidr"] == main["cidr"]
    )
    assert subnet["dns_nameservers"] == main.get("dns", []), subnet
    masters = [snapshot.get_address("port", name, "main") for name in cluster.nodes if get_pool_name(name) == "masters"]
    assert sorted(snapshot.list_members()) == sorted(masters if snapshot.balancers else []), "the balancer's members"


def check_outputs(cluster, prediction, snapshot, outputs):
    assert {name: set(stale_settings) for name, stale_settings in outputs["stale_nodes"].items()} == prediction.stale, (
        outputs["stale_nodes"]
    )
    assert {name: node["id"] for name, node in outputs["nodes"].items()} == {
        name: node.server for name, node in cluster.nodes.items()
    }
    for role in ("master", "worker"):
        ips = [
            snapshot.get_address("floating IP", name)
            or snapshot.get_address("port", name, node.boot_settings["networks"][0])
            for name, node in cluster.nodes.items()
            if node.role == role
        ]
        assert outputs[f"{role}s_ips"] == ips, f"{role}s_ips should be {ips}"


def check_ingress_rules(file, snapshot):
    ingress_rules = [
        rule
        for rule in snapshot.harness.list_neutron_resources("security-group-rules")
        if rule["direction"] == "ingress"
    ]
    actual_sources = {
        (rule["port_range_min"], rule["remote_ip_prefix"]) for rule in ingress_rules if not rule["remote_group_id"]
    }
    expected_sources, subnet_cidr = stack_file.get_ingress_sources(file), file["networks"]["main"]["cidr"]
    for endpoint in filter_present(file["endpoints"]).values():
        expected_sources.add(
            (endpoint["ports"], subnet_cidr if endpoint["via"] == "load_balancer" else endpoint["allow_from"])
        )
    assert actual_sources == expected_sources, (
        f"guarantee 5: the firewall admits {actual_sources}, the file {expected_sources}"
    )
    for port in snapshot.ports:
        has_firewall = port["port_security_enabled"] and port["security_groups"]
        assert has_firewall or not port["device_owner"].startswith("compute:"), f"guarantee 5: {port['name']} is open"


def check_no_secret(secret, text):
    assert secret not in text and "PRIVATE KEY" not in text, "guarantee 5: a secret is in clear"


def check_same_urns(known, resources):
    """Assert that no object has changed its URN since it was recorded in `known`, and record new objects."""
    for resource in resources:
        if resource["type"].startswith("openstack:") and not resource.get("delete"):
            previous = known.setdefault((resource["type"], resource["id"]), resource["urn"])
            assert previous == resource["urn"], f"guarantee 6: {previous} is now {resource['urn']}"
