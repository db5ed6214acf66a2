# Magnum runs Kubernetes, and creates the network and servers: three masters, two workers and an autoscaled group.
magnum:
  templates:
    k8s:
      image: fedora-coreos
      flavor: m1.medium
      network_driver: calico
      labels: {kube_tag: v1.31.0}  # changing this upgrades `apps`
  clusters:
    apps:
      template: k8s
      master_count: 3
      node_count: 2
      node_groups:
        batch: {count: 1, min_count: 1, max_count: 5, flavor: m1.large}
