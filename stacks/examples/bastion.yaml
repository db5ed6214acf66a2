# A single floating IP: only the bastion accepts SSH, and `oscluster export ssh-config` uses it as the jump host.
ssh: {user: debian, allow_from: 203.0.113.0/24}  # replace with your CIDR

defaults:
  image: debian-13
  flavor: m1.small
  root_volume: {size_gb: 20}  # for clouds whose flavors have no disk

pools:
  bastion: {count: 1, floating_ip: true}
  workers: {count: 1}
