"""The manual's hook examples, run on real etcd members and a real kube-apiserver."""

import json
import re
import shutil
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count, cycle
from threading import Event, Thread
from urllib.request import urlopen

import pytest
import yaml

from oscluster.sandbox.progress import print_progress
from tests.e2e.guests import stub_kubelet
from tests.e2e.harness import wait_until
from tools import CHECKOUT
from tools.programs import ensure_conda_environment

pytestmark = pytest.mark.soak

OPERATOR_CIDR = "203.0.113.0/24"
PROGRAMS = ("etcd", "etcdctl", "kubectl", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
MASTER_ADDRESSES = {f"masters-{index}": f"10.10.0.{11 + index}" for index in range(3)}
SCRIPT_HEADER = """\
#!/bin/sh -e
ln -s /opt/sandbox/kubernetes/* /usr/local/bin/
start() { systemd-run --unit="$1" -p Restart=always -p RestartSec=2 -p StartLimitIntervalSec=0 "$@"; }
"""
ETCD_SCRIPT = f"""{SCRIPT_HEADER}
start etcd --name=%cluster%-%node% --data-dir=/var/lib/etcd --heartbeat-interval=500 --election-timeout=5000 \\
  --listen-client-urls=http://0.0.0.0:2379 --advertise-client-urls=http://%address:main%:2379 \\
  --listen-peer-urls=https://0.0.0.0:2380 --initial-advertise-peer-urls=https://%address:main%:2380 --peer-auto-tls \\
  --initial-cluster={",".join(f"trial-{node}=https://{address}:2380" for node, address in MASTER_ADDRESSES.items())} \\
  --initial-cluster-state=%var:cluster_state%
"""
CONTROL_PLANE_SCRIPT = f"""{SCRIPT_HEADER}
ssh-keygen -q -t ecdsa -m PEM -N '' -f /root/account.key
echo {stub_kubelet.TOKEN},admin,admin,system:masters > /root/tokens.csv
start etcd --data-dir=/var/lib/etcd
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --token-auth-file=/root/tokens.csv \\
  --service-account-issuer=test --service-account-key-file=/root/account.key \\
  --service-account-signing-key-file=/root/account.key --disable-admission-plugins=ServiceAccount
export KUBECONFIG=/root/kubeconfig
kubectl config set-cluster test --server=https://127.0.0.1:6443 --insecure-skip-tls-verify
kubectl config set-credentials test --token={stub_kubelet.TOKEN}
kubectl config set-context test --cluster=test --user=test
kubectl config use-context test
options="--kubeconfig=$KUBECONFIG --secure-port=0 --leader-elect=false"
start kube-controller-manager $options --controllers=replicaset,disruption
start kube-scheduler $options
"""
WORKER_SCRIPT = (
    f"{SCRIPT_HEADER}start python3 /opt/sandbox/kubernetes/stub_kubelet.py {MASTER_ADDRESSES['masters-0']}\n"
)
REPLICA_COUNT = 6
SELECTOR = {"matchLabels": {"app": "web"}}
REPLICA_SET = {
    "apiVersion": "apps/v1",
    "kind": "ReplicaSet",
    "metadata": {"name": "web"},
    "spec": {
        "replicas": REPLICA_COUNT,
        "selector": SELECTOR,
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {
                "containers": [{"name": "web", "image": "unused"}],
                "terminationGracePeriodSeconds": 5,
                "topologySpreadConstraints": [
                    {
                        "maxSkew": 1,
                        "topologyKey": "host",
                        "whenUnsatisfiable": "ScheduleAnyway",
                        "labelSelector": SELECTOR,
                    }
                ],
            },
        },
    },
}


@pytest.fixture(scope="session")
def program_directory(guest_support):
    """Install the programs before the test enters the namespace, which has no route to a package server."""
    with print_progress() as report:
        return ensure_conda_environment("kubernetes", report) / "bin"


@pytest.fixture(scope="module", autouse=True)
def share_programs(program_directory, sandbox):
    (directory := sandbox.guest_layout.shared_directory / "kubernetes").mkdir(exist_ok=True)
    shutil.copy(stub_kubelet.__file__, directory)
    for name in PROGRAMS:
        if not (directory / name).exists():
            shutil.copy(program_directory / name, directory)


def read_manual_hooks(heading):
    """Return the `roll` settings of the example under `heading` in the manual."""
    text = (CHECKOUT / "docs/hooks.md").read_text()
    (pool,) = yaml.safe_load(re.search(rf"### {heading}\n.*?```yaml\n(.*?)```", text, re.DOTALL)[1])["pools"].values()
    return pool["roll"]


def call_etcd(address, path, **body):
    with urlopen(f"http://{address}:2379/v3/{path}", json.dumps(body).encode(), timeout=5) as response:
        return json.load(response)


def encode_key(text):
    return b64encode(text.encode()).decode()


def write_keys(addresses, acknowledged_keys, stop_event):
    """Write a new key to each member in turn, and append those that etcd acknowledges to `acknowledged_keys`."""
    for index, address in zip(count(), cycle(addresses)):
        with suppress(OSError):
            call_etcd(address, "kv/put", key=encode_key(f"key/{index}"))
            acknowledged_keys.append(f"key/{index}")
        if stop_event.wait(0.1):
            return


def test_etcd_roll_loses_no_acknowledged_write(create_harness):
    harness = create_harness()
    masters = {"count": 3, "floating_ip": True, "user_data": ETCD_SCRIPT, "vars": {"cluster_state": "new"}}
    masters |= {"ingress": {"ports": 2379, "allow_from": OPERATOR_CIDR}, "roll": read_manual_hooks("etcd")}
    nodes = {node: {"addresses": {"main": address}} for node, address in MASTER_ADDRESSES.items()}
    harness.write_file({"pools": {"masters": masters}, "nodes": nodes})
    harness.up()
    harness.wait_for_boot()
    addresses = [node["floating_ip"] for node in harness.get_outputs()["nodes"].values()]
    harness.edit_file({"pools": {"masters": {"vars": {"cluster_state": "existing"}}}})
    acknowledged_keys, stop_event = [], Event()
    with ThreadPoolExecutor() as executor:
        writer = executor.submit(write_keys, addresses, acknowledged_keys, stop_event)
        try:
            initial_key_count = wait_until(lambda: len(acknowledged_keys))
            old_ids = {member["ID"] for member in call_etcd(addresses[0], "cluster/member/list")["members"]}
            harness.run_oscluster("roll", harness.stack)
        finally:
            stop_event.set()
        writer.result()
    assert len(acknowledged_keys) > initial_key_count + 30
    for address in addresses:
        new_ids = {member["ID"] for member in call_etcd(address, "cluster/member/list")["members"]}
        assert (len(new_ids), new_ids & old_ids) == (3, set())
        entries = call_etcd(address, "kv/range", key=encode_key("key/"), range_end=encode_key("key0"))["kvs"]
        assert set(acknowledged_keys) - {b64decode(entry["key"]).decode() for entry in entries} == set()
    harness.delete_servers()


class PodWatch:
    """Every state of the pods, from the API server's event stream."""

    def __init__(self, address):
        self.pods, self.available_counts, self.evicted_names = {}, [], set()
        # Version 0 starts from the cache as it is. Otherwise the watch fails if the cache is behind etcd.
        response = stub_kubelet.open_api(address, "namespaces/default/pods?watch=true&resourceVersion=0", timeout=1800)
        Thread(target=self._read_events, args=[response], daemon=True).start()

    def get_available_pods(self):
        """Return the node of each pod that is running and not terminating, by the pod's name."""
        return {
            name: pod["spec"]["nodeName"].removeprefix("trial-")
            for name, pod in self.pods.copy().items()
            if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        }

    @contextmanager
    def assert_evicted_within_budget(self, nodes):
        wait_until(lambda: len(self.get_available_pods()) == REPLICA_COUNT)
        names = {name for name, node in self.get_available_pods().items() if node in nodes}
        assert len(names) > 1, "the budget would not limit the eviction of one pod"
        start_index = len(self.available_counts)
        yield
        assert names - self.evicted_names == set()
        assert min(self.available_counts[start_index:]) == REPLICA_COUNT - 1

    def _read_events(self, response):
        with response, suppress(OSError):
            for event in map(json.loads, response):
                name = (pod := event["object"])["metadata"]["name"]
                self.pods[name] = pod
                if any(each.get("reason") == "EvictionByEvictionAPI" for each in pod["status"].get("conditions", ())):
                    self.evicted_names.add(name)
                self.available_counts.append(len(self.get_available_pods()))


def apply_budget(harness, min_available):
    spec = {"minAvailable": min_available, "selector": SELECTOR}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}
    harness.run("kubectl", "apply", "-f", "-", stdin=json.dumps(budget))


def test_scale_down_and_surge_roll_evict_pods_within_their_budget(create_harness, program_directory):
    harness = create_harness()
    hooks = read_manual_hooks("Kubernetes workers")
    pools = {
        "masters": {"count": 1, "user_data": CONTROL_PLANE_SCRIPT},
        "workers": {"count": 3, "user_data": WORKER_SCRIPT, "roll": hooks},
    }
    master = {"addresses": {"main": MASTER_ADDRESSES["masters-0"]}, "floating_ip": True}
    master["ingress"] = {"ports": 6443, "allow_from": OPERATOR_CIDR}
    harness.write_file({"pools": pools, "nodes": {"masters-0": master}})
    harness.up()
    harness.wait_for_boot()
    address = harness.get_outputs()["nodes"]["masters-0"]["floating_ip"]
    kubeconfig = harness.run_on_node("masters-0", "cat /root/kubeconfig").stdout.replace("127.0.0.1", address)
    (harness.directory / "kubeconfig").write_text(kubeconfig)
    harness.set_env(
        {"KUBECONFIG": str(harness.directory / "kubeconfig"), "KUBECACHEDIR": str(harness.directory / "cache")}
    )
    harness.set_env({"PATH": f"{harness.env['PATH']}:{program_directory}"})
    wait_until(lambda: harness.run("kubectl", "get", "nodes", expect_success=None).stdout.count(" Ready") == 3)
    harness.run("kubectl", "apply", "-f", "-", stdin=json.dumps(REPLICA_SET))
    apply_budget(harness, REPLICA_COUNT)
    watch = PodWatch(address)
    wait_until(lambda: len(watch.get_available_pods()) == REPLICA_COUNT)

    servers, pods = harness.get_server_snapshots(), watch.get_available_pods()
    harness.edit_file({"pools": {"workers": {"count": 2}}})
    with harness.edit_temporarily({"pools": {"workers": {"roll": {"timeout": 15}}}}):
        assert "disruption budget" in harness.up(expect_success=False)
    assert (harness.get_server_snapshots(), watch.get_available_pods()) == (servers, pods)

    apply_budget(harness, REPLICA_COUNT - 1)
    with watch.assert_evicted_within_budget(["workers-2"]):
        harness.up()
    assert set(harness.get_servers_by_name()) == {"masters-0", "workers-0", "workers-1"}

    harness.edit_file({"pools": {"workers": {"flavor": "m1.medium", "roll": {"max_unavailable": 0, "max_surge": 1}}}})
    with watch.assert_evicted_within_budget(["workers-0", "workers-1"]):
        harness.run_oscluster("roll", harness.stack)
    flavors = {node: server["flavor"] for node, server in harness.get_server_snapshots().items()}
    assert flavors == {"masters-0": "m1.small", "workers-0": "m1.medium", "workers-1": "m1.medium"}

    # The kubelet of a hung guest never completes a deletion, although Nova reports ACTIVE.
    wait_until(lambda: len(watch.get_available_pods()) == REPLICA_COUNT)
    hung_node = next(iter(watch.get_available_pods().values()))
    hung_server_id = harness.get_servers_by_name()[hung_node]["id"]
    harness.get_container(hung_node).set_frozen(True)
    harness.run_oscluster("roll", harness.stack, hung_node)
    assert harness.get_servers_by_name()[hung_node]["id"] != hung_server_id
