# Shared by staging and prod: masters in three zones behind a load balancer, and a bastion for SSH.
external_network: public

ssh:
  user: ubuntu
  allow_from: 203.0.113.0/24  # a documentation range: replace it with your CIDR

flavors:  # lets a review count cores and RAM without the cloud
  m1.small: {cores: 1, ram_mb: 2048, disk_gb: 20}
  m1.medium: {cores: 2, ram_mb: 4096, disk_gb: 20}
  m1.large: {cores: 4, ram_mb: 8192, disk_gb: 20}

networks:
  k8s: {cidr: 10.10.0.0/24}

defaults:
  image: ubuntu-24.04
  zones: [az1, az2, az3]

pools:
  masters: {count: 3, flavor: m1.medium, affinity: anti-affinity}
  workers: {count: 2, flavor: m1.medium}
  bastion: {count: 1, flavor: m1.small, floating_ip: true, affinity: none}

endpoints:
  api: {pool: masters, ports: 6443, scheme: https, floating_ip: true, allow_from: 203.0.113.0/24}
