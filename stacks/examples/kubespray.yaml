# Machines for Kubespray, with DNS names and HTTP health checks. Next: oscluster export kubespray STACK
ssh: {allow_from: 203.0.113.0/24}  # replace with your CIDR, also under `endpoints`

# The zone must exist: openstack zone create --email ops@example.org k8s.example.org.
dns_records: {zone: k8s.example.org., ttl: 300}

defaults: {image: ubuntu-24.04, flavor: m1.small}

pools:
  masters: {count: 1, floating_ip: true}
  workers: {count: 1}
  ingress:
    role: worker
    count: 1
    labels: {tier: ingress}
    taints: ["dedicated=ingress:NoSchedule"]

endpoints:
  api:
    pool: masters
    ports: 6443
    scheme: https
    dns_name: api.%cluster%
    health_check: {type: https, path: /readyz}
    allow_from: 203.0.113.0/24
  web:
    pool: [ingress, workers]
    ports: "80:30080"
    floating_ip: true
    dns_name: "*.apps.%cluster%"
    proxy_protocol: v2  # the ingress controller must expect it
    allow_from: 0.0.0.0/0
