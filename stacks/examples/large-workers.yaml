# One of any number of stacks that add pools to large-core.yaml. Deploy that one first; these can run concurrently.
join: large-core.yaml

defaults: {image: ubuntu-24.04, flavor: m1.small, zones: [az1, az2, az3]}

pools:
  workers: {count: 1}
