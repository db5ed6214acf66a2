name: oscluster
description: The machines of a cluster on OpenStack, from one YAML file
runtime:
  name: python
  options:
    virtualenv: .venv
config:
  # By default the provider does not retry HTTP 429.
  openstack:maxRetries:
    value: 10
