"""A stack with Magnum, planned offline or against an in-memory cloud."""

from dataclasses import replace

from oscluster.plan import CloudInventory, StackRecord, make_plan
from oscluster.plan.inventory import CloudResource
from tests.support.cloud import make_flavor, make_image, make_resource
from tests.support.stacks import assert_accepted, make_spec

BASE = """
magnum:
  templates:
    k8s: {image: coreos, flavor: small, labels: {kube_tag: v1}}
  clusters:
    apps:
      template: k8s
      node_count: 2
      node_groups:
        gpu: {count: 2, min_count: 1, max_count: 5}
"""
PROXY = "http://ops:hunter2@proxy.example.org"


def edit_template(**settings):
    return {"magnum": {"templates": {"k8s": settings}}}


def edit_cluster(**settings):
    return {"magnum": {"clusters": {"apps": settings}}}


def edit_node_group(**settings):
    return edit_cluster(node_groups={"gpu": settings})


def make_magnum_spec(*edits):
    return make_spec(*edits, base=BASE)


def plan_magnum_edit(edit, start=None):
    """Return the offline plan for `edit`, after the base file with `start` has been applied."""
    return make_plan(
        make_magnum_spec(start or {}, edit), assert_accepted(make_plan(make_magnum_spec(start or {}))).next_record
    )


def make_node_group(name, count, role="worker"):
    return {"uuid": f"{name}-id", "name": name, "role": role, "node_count": count, "status": "CREATE_COMPLETE"}


class FakeMagnumCloud:
    def __init__(self, *edits):
        self.edits = edits
        self.record = StackRecord(id="stack-1", digest_key="key-1")
        self.services = {"container-infra"}
        self.resources = {
            "image": [make_image("coreos", os_distro="fedora-coreos"), make_image("plain")],
            "flavor": [make_flavor("small"), make_flavor("large")],
            "external network": [make_resource("public")],
            "Magnum template": [make_resource("site", flavor_id="small", labels={})],
            **{kind: [] for kind in ("key pair", "network", "subnet", "Magnum cluster")},
        }

    def plan(self, *edits):
        """Plan `edits` as the program does: an offline plan determines the inventory requests."""
        spec = make_magnum_spec(*self.edits, *edits)
        inventory_requests = make_plan(spec, self.record).inventory_requests
        listings = {kind: items for kind, items in self.resources.items() if kind in inventory_requests}
        return make_plan(
            spec, self.record, CloudInventory("project-1", "one", listings, services=frozenset(self.services))
        )

    def deploy(self):
        """Apply the plan, and set `cluster` and `groups` to Magnum's API objects, which a test can modify."""
        plan = assert_accepted(self.plan())
        planned, recorded = plan.magnum.clusters["apps"], plan.next_record.magnum.clusters["apps"]
        self.groups = {name: make_node_group(name, size.count) for name, size in planned.sizes.items()}
        self.cluster = {
            "status": "CREATE_COMPLETE",
            "cluster_template_id": planned.template_id,
            "labels": {"added_by_the_cloud": "yes"},
            "nodegroups": [make_node_group("default-master", 1, "master"), *self.groups.values()],
        }
        self.resources["Magnum cluster"].append(CloudResource("apps-id", "lab-apps", self.cluster))
        self.resources["Magnum template"].append(
            make_resource("lab-k8s", id=plan.magnum.templates["k8s"].id, external_network_id="public-id")
        )
        groups = {name: replace(group, id=f"{name}-id") for name, group in recorded.groups.items()}
        magnum = replace(plan.next_record.magnum, clusters={"apps": replace(recorded, id="apps-id", groups=groups)})
        self.record = replace(plan.next_record, magnum=magnum)
        return self
