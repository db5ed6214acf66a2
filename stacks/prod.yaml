extends: templates/kubernetes.yaml
protect: true

pools:
  masters:
    volumes:
      etcd: {size_gb: 20, type: ssd}
  workers: {count: 6, flavor: m1.large}
