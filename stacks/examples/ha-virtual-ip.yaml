# Highly available Kubernetes without Octavia: the masters share a virtual IP, managed by kube-vip or keepalived.
ssh: {allow_from: 203.0.113.0/24}  # replace with your CIDR, also under `endpoints`

defaults: {image: ubuntu-24.04, flavor: m1.small, zones: [az1, az2, az3]}

pools:
  masters: {count: 3, floating_ip: true}
  workers: {count: 1}

endpoints:
  api:
    pool: masters
    via: virtual_ip
    address: 10.10.0.10  # optional; by default Neutron allocates one
    ports: 6443
    scheme: https
    allow_from: 203.0.113.0/24
