extends: templates/kubernetes.yaml

pools:
  workers: {count: 2}
