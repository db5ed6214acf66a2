# A stack that declares one of every kind of resource outside Magnum.
protect: true
external_network: public
router: {snat: true}
tags: [team-a]

ssh:
  more_keys: {ci: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh}
  user: ubuntu
  allow_from: [203.0.113.0/24, "2001:db8::/32"]

networks:
  k8s: {cidr: 10.10.0.0/24, dns: 9.9.9.9, mtu: 1450, ipv6: {cidr: "fd00:10::/64"}}
  data:
    cidr: 10.11.0.0/24
    dhcp: false
    port_security: false
    allocation_pools: [{start: 10.11.0.10, end: 10.11.0.99}]
  storage: {existing: site, subnet: site-v4}

defaults:
  image: ubuntu
  flavor: small
  networks: [k8s]

pools:
  masters:
    count: 2
    zones: az1
    affinity: anti-affinity
    max_server_per_host: 2
    root_volume: {size_gb: 40, type: ssd}
    volumes: {etcd: {size_gb: 20}}
  workers:
    count: 1
    after: masters
    batch_size: 5
    networks: [k8s, data, storage]
    scheduler_hints: {"capabilities:node": "compute-%index%"}
    metadata: {rack: "%pool%"}
    labels: {tier: general}
    user_data: "#!/bin/sh\njoin %endpoint:api% from %address:data% on %var:channel% with %secret:token%\n"
    vars: {channel: stable}
    allowed_addresses: [10.244.0.0/16]
    ingress: [{ports: 30000-32767, allow_from: [10.0.0.0/8]}, {protocol: icmp, allow_from: "::/0"}]
    security_groups: [monitoring]
  bastion: {count: 1, affinity: none, floating_ip: true}

endpoints:
  api: {pool: masters, ports: "443:6443", scheme: https, floating_ip: true, allow_from: [203.0.113.0/24]}
  control: {pool: masters, via: virtual_ip, address: 10.10.0.5}

nodes:
  masters-0: {addresses: {k8s: 10.10.0.11}, floating_ip: 203.0.113.7}
  workers-0: {volumes: {old: {existing: archive}}}
