# IPv4 and IPv6 on one network. The output `nodes` has each node's `ipv6_addresses`.
ssh:
  allow_from: [203.0.113.0/24, "2001:db8:1::/48"]  # replace with your CIDR

networks:
  k8s:
    cidr: 10.10.0.0/24
    dns: 9.9.9.9
    ipv6: {cidr: "fd00:10::/64", dns: "2620:fe::fe"}  # or `subnet_pool: NAME`, for public addresses

defaults:
  image: ubuntu-24.04
  flavor: m1.small
  ingress:
    - {protocol: icmp, allow_from: [0.0.0.0/0, "::/0"]}

pools:
  masters: {count: 1, floating_ip: true}
  workers: {count: 1}
