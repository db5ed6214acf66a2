# A cluster with the resource addresses, names and security groups of Kubespray's module.
terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}

variable "public_key" { type = string }

data "openstack_networking_network_v2" "public" { name = "public" }
data "openstack_images_image_v2" "image" { name = "ubuntu-24.04" }

resource "terraform_data" "cloudinit" { input = base64gzip("#cloud-config\npackages: [chrony]\n") }

resource "openstack_compute_keypair_v2" "k8s" {
  name       = "kubernetes-demo"
  public_key = var.public_key
}

resource "openstack_networking_network_v2" "k8s" { name = "demo" }

resource "openstack_networking_subnet_v2" "k8s" {
  network_id = openstack_networking_network_v2.k8s.id
  cidr       = "10.0.0.0/24"
}

resource "openstack_networking_router_v2" "k8s" { external_network_id = data.openstack_networking_network_v2.public.id }

resource "openstack_networking_router_interface_v2" "k8s" {
  router_id = openstack_networking_router_v2.k8s.id
  subnet_id = openstack_networking_subnet_v2.k8s.id
}

resource "openstack_networking_secgroup_v2" "group" {
  for_each             = toset(["k8s", "master", "worker"])
  name                 = "demo-${each.key}"
  delete_default_rules = true
}

resource "openstack_networking_secgroup_rule_v2" "members" {
  for_each          = toset(["IPv4", "IPv6"])
  security_group_id = openstack_networking_secgroup_v2.group["k8s"].id
  direction         = "ingress"
  ethertype         = each.key
  remote_group_id   = openstack_networking_secgroup_v2.group["k8s"].id
}

resource "openstack_networking_secgroup_rule_v2" "egress" {
  security_group_id = openstack_networking_secgroup_v2.group["k8s"].id
  direction         = "egress"
  ethertype         = "IPv4"
  remote_ip_prefix  = "192.0.2.0/24"
}

resource "openstack_networking_secgroup_rule_v2" "ingress" {
  for_each          = { k8s = [22, 22], master = [6443, 6443], worker = [30000, 32767] }
  security_group_id = openstack_networking_secgroup_v2.group[each.key].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = each.value[0]
  port_range_max    = each.value[1]
  remote_ip_prefix  = "203.0.113.0/24"
}

resource "openstack_compute_servergroup_v2" "k8s_node" {
  name     = "k8s-node-srvgrp"
  policies = ["soft-anti-affinity"]
}

resource "openstack_networking_port_v2" "k8s_master_port" {
  network_id         = openstack_networking_subnet_v2.k8s.network_id
  security_group_ids = [for name in ["k8s", "master"] : openstack_networking_secgroup_v2.group[name].id]
}

resource "openstack_compute_instance_v2" "k8s_master" {
  count       = 1
  name        = "demo-k8s-master-${count.index + 1}"
  flavor_name = "m1.small"
  key_pair    = openstack_compute_keypair_v2.k8s.name
  user_data   = terraform_data.cloudinit.input
  metadata    = { ssh_user = "ubuntu", kubespray_groups = "etcd,kube_control_plane,,k8s_cluster" }
  network { port = openstack_networking_port_v2.k8s_master_port.id }
  block_device {
    uuid                  = data.openstack_images_image_v2.image.id
    source_type           = "image"
    destination_type      = "volume"
    volume_size           = 2
    delete_on_termination = true
  }
}

# Nova creates the ports of these servers.
resource "openstack_compute_instance_v2" "k8s_node_no_floating_ip" {
  count           = 2
  name            = "demo-k8s-node-nf-${count.index + 1}"
  image_id        = data.openstack_images_image_v2.image.id
  flavor_name     = "m1.small"
  key_pair        = openstack_compute_keypair_v2.k8s.name
  user_data       = terraform_data.cloudinit.input
  security_groups = [for name in ["k8s", "worker"] : openstack_networking_secgroup_v2.group[name].name]
  metadata        = { ssh_user = "ubuntu", kubespray_groups = "kube_node,k8s_cluster,no_floating,storage" }
  network { uuid = openstack_networking_subnet_v2.k8s.network_id }
  scheduler_hints { group = openstack_compute_servergroup_v2.k8s_node.id }
}

resource "openstack_networking_floatingip_v2" "k8s_master" { pool = "public" }

resource "openstack_networking_floatingip_associate_v2" "k8s_master" {
  floating_ip = openstack_networking_floatingip_v2.k8s_master.address
  port_id     = openstack_networking_port_v2.k8s_master_port.id
  depends_on  = [openstack_networking_router_interface_v2.k8s]
}
