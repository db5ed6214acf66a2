# Nodes on an existing provider network, with no router and no floating IPs.
external_network: none

ssh: {allow_from: 192.0.2.0/24}  # the site's admin range

networks:
  campus: {existing: campus-vlan}

defaults: {image: ubuntu-24.04, flavor: m1.small}

pools:
  masters:
    count: 1
    ingress:
      - {ports: 6443, allow_from: 192.0.2.0/24}
      - {protocol: icmp, allow_from: 0.0.0.0/0}
  workers: {count: 1}
