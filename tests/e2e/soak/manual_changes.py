"""Changes to the cloud outside Pulumi. Each takes a `SoakRunner`, and raises IndexError if it has no target."""

from tests.e2e.harness import wait_until


def _choose_resource(soak, collection, predicate):
    candidates = [resource for resource in soak.list_neutron_resources(collection) if predicate(resource)]
    return soak.random.choice(sorted(candidates, key=lambda resource: resource.get("name", "")))


def _update_resource(soak, collection, predicate, **attributes):
    resource = _choose_resource(soak, collection, predicate)
    body = {collection.removesuffix("s"): attributes}
    soak.cloud.network.put(f"/{collection}/{resource['id']}", json=body).raise_for_status()


def unbind_floating_ip(soak):
    _update_resource(soak, "floatingips", lambda floating_ip: floating_ip["port_id"], port_id=None)


def remove_security_groups(soak):
    _update_resource(soak, "ports", lambda port: port["device_owner"].startswith("compute:"), security_groups=[])


def change_dns_servers(soak):
    cidr = soak.cluster.file["networks"]["main"]["cidr"]
    _update_resource(soak, "subnets", lambda subnet: subnet["cidr"] == cidr, dns_nameservers=["192.0.2.99"])


def delete_ingress_rule(soak):
    rule = _choose_resource(soak, "security-group-rules", lambda rule: rule["port_range_min"])
    soak.cloud.network.delete(f"/security-group-rules/{rule['id']}").raise_for_status()


def add_ingress_rule(soak):
    group = _choose_resource(soak, "security-groups", lambda group: group["name"] != "default")
    rule = {"security_group_id": group["id"], "direction": "ingress", "remote_ip_prefix": "0.0.0.0/0"}
    soak.cloud.network.post("/security-group-rules", json={"security_group_rule": rule}).raise_for_status()


def detach_volume(soak):
    volume = soak.random.choice([volume for volume in soak.list_volumes() if volume["name"] and volume["attachments"]])
    server_id = volume["attachments"][0]["server_id"]
    soak.cloud.compute.delete(f"/servers/{server_id}/os-volume_attachments/{volume['id']}").raise_for_status()
    wait_until(lambda: soak.cloud.block_storage.get_volume(volume["id"]).status == "available")


MANUAL_CHANGES = [
    unbind_floating_ip,
    remove_security_groups,
    change_dns_servers,
    delete_ingress_rule,
    add_ingress_rule,
    detach_volume,
]
