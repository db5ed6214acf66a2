# The benchmark cluster as a typical module: count, explicit ports, and IDs for the image and the flavor.
terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}

variable "master_count" { type = number }
variable "worker_count" { type = number }
variable "image" { type = string }
variable "worker_image" { type = string }
variable "max_unavailable" { type = number }
variable "flavor" { type = string }
variable "external_network" { type = string }
variable "cidrs" { type = list(string) }
variable "ssh_source_cidr" { type = string }
variable "zones" { type = list(string) }
variable "public_key" { type = string }

locals { nodes = var.master_count + var.worker_count }

data "openstack_networking_network_v2" "public" { name = var.external_network }
data "openstack_images_image_v2" "image" { name = var.image }
data "openstack_images_image_v2" "worker" { name = var.worker_image }
data "openstack_compute_flavor_v2" "flavor" { name = var.flavor }

resource "openstack_compute_keypair_v2" "key" {
  name       = "tofu"
  public_key = var.public_key
}

resource "openstack_networking_network_v2" "net" {
  count = 2
  name  = "tofu-${count.index}"
}

resource "openstack_networking_subnet_v2" "subnet" {
  count      = 2
  network_id = openstack_networking_network_v2.net[count.index].id
  cidr       = var.cidrs[count.index]
}

resource "openstack_networking_router_v2" "router" {
  external_network_id = data.openstack_networking_network_v2.public.id
}

resource "openstack_networking_router_interface_v2" "interface" {
  router_id = openstack_networking_router_v2.router.id
  subnet_id = openstack_networking_subnet_v2.subnet[0].id
}

resource "openstack_networking_secgroup_v2" "nodes" { name = "tofu" }

resource "openstack_networking_secgroup_rule_v2" "internal" {
  security_group_id = openstack_networking_secgroup_v2.nodes.id
  direction         = "ingress"
  ethertype         = "IPv4"
  remote_group_id   = openstack_networking_secgroup_v2.nodes.id
}

resource "openstack_networking_secgroup_rule_v2" "ssh" {
  security_group_id = openstack_networking_secgroup_v2.nodes.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 22
  port_range_max    = 22
  remote_ip_prefix  = var.ssh_source_cidr
}

resource "openstack_compute_servergroup_v2" "pool" {
  count    = 2
  name     = "tofu-${count.index}"
  policies = ["soft-anti-affinity"]
}

resource "openstack_networking_port_v2" "port" {
  count              = local.nodes
  network_id         = openstack_networking_subnet_v2.subnet[0].network_id
  security_group_ids = [openstack_networking_secgroup_v2.nodes.id]
}

resource "openstack_networking_port_v2" "data" {
  count              = local.nodes
  network_id         = openstack_networking_subnet_v2.subnet[1].network_id
  security_group_ids = [openstack_networking_secgroup_v2.nodes.id]
}

resource "openstack_networking_floatingip_v2" "ip" {
  count      = local.nodes
  pool       = var.external_network
  port_id    = openstack_networking_port_v2.port[count.index].id
  depends_on = [openstack_networking_router_interface_v2.interface]
}

resource "openstack_compute_instance_v2" "node" {
  count             = local.nodes
  name              = "tofu-${count.index}"
  image_id          = count.index < var.master_count ? data.openstack_images_image_v2.image.id : data.openstack_images_image_v2.worker.id
  flavor_id         = data.openstack_compute_flavor_v2.flavor.id
  availability_zone = count.index < var.master_count ? var.zones[count.index] : null
  key_pair          = openstack_compute_keypair_v2.key.name
  config_drive      = true
  network { port = openstack_networking_port_v2.port[count.index].id }
  network { port = openstack_networking_port_v2.data[count.index].id }
  scheduler_hints { group = openstack_compute_servergroup_v2.pool[count.index < var.master_count ? 0 : 1].id }
  lifecycle { ignore_changes = [image_id] }
}

output "ips" { value = openstack_networking_floatingip_v2.ip[*].address }
