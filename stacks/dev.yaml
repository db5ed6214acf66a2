# One master and three workers, each on two networks without DHCP, and each with a floating IP.
external_network: public

ssh:
  allow_from: 203.0.113.0/24  # a documentation range: replace it with your CIDR

networks:
  k8s: {cidr: 10.10.0.0/24, dhcp: false, dns: 9.9.9.9}  # routed, as the first network; only DHCP has a default `dns`
  data: {cidr: 10.11.0.0/24, dhcp: false}

defaults:
  image: ubuntu-24.04
  flavor: m1.small
  floating_ip: true

pools:
  masters: {count: 1}
  workers: {count: 3}
