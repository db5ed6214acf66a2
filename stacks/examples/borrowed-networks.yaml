# A new subnet on an existing router, and an existing storage network.
# Existing resources are looked up, and never changed or deleted.
router: {existing: project-router}

ssh: {allow_from: 203.0.113.0/24}  # replace with your CIDR

networks:
  k8s: {cidr: 10.10.0.0/24}
  storage: {existing: ceph-net, subnet: ceph-v4}

defaults:
  image: ubuntu-24.04
  flavor: m1.small
  security_groups: site-monitoring  # in addition to the cluster's group

pools:
  masters: {count: 1, networks: k8s, floating_ip: true}
  workers: {count: 1}
