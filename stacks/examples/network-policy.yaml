# An isolated storage pool with restricted egress, a VLAN trunk, and a port without port security.
ssh: {allow_from: 203.0.113.0/24}  # replace with your CIDR

networks:
  k8s: {cidr: 10.10.0.0/24, dns: 9.9.9.9}
  storage: {cidr: 10.11.0.0/24}
  fast: {cidr: 10.12.0.0/24}

defaults:
  image: ubuntu-24.04
  flavor: m1.small
  networks: [k8s]

pools:
  bastion: {count: 1, floating_ip: true}
  workers:
    count: 1
    networks: [k8s, fast]
    ports:
      k8s: {trunk: {storage: 100}}  # the guest reaches `storage` on VLAN 100 of its first interface
      fast: {port_security: false}  # for SR-IOV, add `vnic_type: direct` and use an `existing` VLAN network
  storage:
    role: other
    count: 1
    networks: [k8s, storage]
    config_drive: true  # so that it needs no metadata service
    isolated: true
    ingress:
      - {ports: 22, from_pools: [bastion]}
      - {ports: 2049, from_pools: [workers], networks: [storage]}
    egress:
      - {ports: 443, allow_to: [0.0.0.0/0]}
      - {ports: 53, protocol: udp, allow_to: [9.9.9.9]}
