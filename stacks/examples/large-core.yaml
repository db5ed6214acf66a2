# A cluster of several stacks. This one owns the networks, the firewall and the masters; see large-workers.yaml.
name: large

ssh: {allow_from: 203.0.113.0/24}  # replace with your CIDR

networks:
  k8s: {cidr: 10.16.0.0/18}  # sized for the nodes of all stacks

defaults: {image: ubuntu-24.04, flavor: m1.small, zones: [az1, az2, az3]}

pools:
  masters: {count: 1, floating_ip: true}
