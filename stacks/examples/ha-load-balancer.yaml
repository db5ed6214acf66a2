# Highly available Kubernetes: three masters in three zones, behind an Octavia load balancer.
ssh: {allow_from: 203.0.113.0/24}  # replace with your CIDR, also under `endpoints`

defaults:
  image: ubuntu-24.04
  flavor: m1.small
  zones: [az1, az2, az3]
  allowed_addresses: 10.244.0.0/16  # the pod CIDR, for a CNI that routes without a tunnel
  # The endpoint's address is known before any node boots.
  user_data: |
    #cloud-config
    write_files:
      - {path: /etc/kubernetes/api-address, content: "%endpoint:api%"}

pools:
  masters:
    count: 3
    affinity: anti-affinity
    floating_ip: true
    volumes:
      etcd: {size_gb: 10, type: ssd}  # kept when the server is replaced
  workers: {count: 1}

endpoints:
  api: {pool: masters, ports: 6443, scheme: https, allow_from: 203.0.113.0/24}  # inherits `floating_ip`
  web: {pool: workers, ports: ["443:30443"], floating_ip: true, allow_from: 0.0.0.0/0}
