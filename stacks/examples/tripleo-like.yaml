# An OpenStack overcloud as TripleO deploys it: roles, isolated networks, predictable addresses, a control VIP.
ssh: {allow_from: 203.0.113.0/24}  # replace with your CIDR

networks:
  ctlplane:
    cidr: 192.168.24.0/24
    allocation_pools: {start: 192.168.24.100, end: 192.168.24.199}  # reserves the rest for fixed addresses
  internal_api: {cidr: 172.16.2.0/24, dhcp: false}
  tenant: {cidr: 172.16.0.0/24, dhcp: false, mtu: 1400, port_security: false}  # carries the guests' tunnels

defaults:
  image: ubuntu-24.04
  flavor: m1.small
  hostname: "overcloud-%pool%-%index%"
  scheduler_hints: {"capabilities:node": "%pool%-%index%", "capabilities:profile": "%pool%"}

pools:
  controller: {count: 1, floating_ip: true, networks: [ctlplane, internal_api]}
  compute: {count: 1, after: controller, batch_size: 30}

endpoints:
  control: {pool: controller, via: virtual_ip, network: internal_api, address: 172.16.2.5}

nodes:
  controller-0:
    addresses: {ctlplane: 192.168.24.11, internal_api: 172.16.2.11}
