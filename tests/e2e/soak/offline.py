"""Compare the planner with the model, without an engine or cloud, so that thousands of steps run quickly."""

from collections import Counter
from dataclasses import replace
from random import Random

import yaml

from oscluster.errors import OsclusterError
from oscluster.plan import CloudInventory, StackRecord, make_plan
from oscluster.plan.inventory import CloudResource
from oscluster.spec import load_spec
from tests.e2e.soak.edit_generator import EditGenerator
from tests.e2e.soak.edits import INITIAL_FILE
from tests.e2e.soak.model import ClusterModel, check_diff, check_zones

_STATUS = {"up": "ACTIVE", "stopped": "SHUTOFF", "error": "ERROR"}


class OfflineRunner:
    """Passes the planner's record from step to step, and simulates Nova's server list."""

    def __init__(self, seed, directory):
        self.seed, self.random, self.path = seed, Random(seed), directory / "trial.yaml"
        self.cluster, self.record, self.spec = ClusterModel(), StackRecord(), None
        self.counts, self.steps = Counter(), []

    def run(self, steps):
        generator = EditGenerator(self.random, self.cluster)
        try:
            self._apply_edit(["build"], INITIAL_FILE)
            for _ in range(steps):
                if self.random.random() < 0.25:
                    self._inject_fault()
                self._apply_edit(
                    *(
                        generator.generate_rejected_edits()
                        if self.random.random() < 0.4
                        else generator.generate_accepted_edits()
                    )
                )
                self.counts["steps"] += 1
        except Exception as error:
            error.add_note("\n".join([f"seed {self.seed}", *self.steps, self.path.read_text()]))
            raise
        return self.counts

    def _inject_fault(self):
        name = self.random.choice(list(self.cluster.nodes))
        if self.cluster.nodes[name].health == "dropped":
            return
        health = self.random.choice(["up", "stopped", "error", "gone", "dropped"])
        self.cluster.nodes[name].health = health
        self.steps.append(f"{name} is {health}")
        if health == "dropped":
            self._change_node(name, server=None, zone=None, generation=1)

    def _change_node(self, name, **changes):
        nodes = self.record.nodes
        self.record = replace(self.record, nodes={**nodes, name: replace(nodes[name], **changes)})

    def _apply_edit(self, names, file):
        prediction = self.cluster.predict(file)
        self.steps.append(f"{', '.join(names)}: {prediction}")
        self.counts.update([*names, *prediction.errors])
        self.path.write_text(yaml.dump(file, Dumper=yaml.CSafeDumper, sort_keys=False))
        try:
            spec = load_spec(self.path)
        except OsclusterError:
            assert prediction.errors
            return
        if self.spec:
            plan = make_plan(spec, make_plan(self.spec).next_record)
            diff = {"problems": plan.diagnostics, "leaving": plan.removed_nodes}
            diff |= {"added": plan.added_nodes, "replaced": plan.replaced_nodes, "stale": plan.stale_nodes}
            check_diff(diff, self.cluster.file, file)
        plan = make_plan(spec, self.record, self._build_inventory())
        assert bool(plan.diagnostics) == bool(prediction.errors), plan.diagnostics
        if not plan.diagnostics:
            self._apply_plan(plan, file, prediction)

    def _apply_plan(self, plan, file, prediction):
        planned = [set(names) for names in (plan.added_nodes, plan.removed_nodes, plan.replaced_nodes, plan.faults)]
        assert planned == [prediction.added, prediction.removed, prediction.replaced, prediction.failed]
        assert {name: set(stale_settings) for name, stale_settings in plan.stale_nodes.items()} == prediction.stale
        previous = set(self.cluster.nodes)
        self.cluster.apply(file, prediction)
        self.record, self.spec = plan.next_record, plan.spec
        for name in sorted(prediction.created):
            node, recorded = self.cluster.nodes[name], plan.next_record.nodes[name]
            node.server, node.zone = self.random.randbytes(16).hex(), recorded.zone
            self._change_node(name, server=replace(recorded.server, id=node.server))
        check_zones(self.cluster, prediction, previous)
        second_plan = make_plan(self.spec, self.record, self._build_inventory())
        assert not (
            second_plan.diagnostics
            or second_plan.added_nodes
            or second_plan.removed_nodes
            or second_plan.replaced_nodes
        ), "the second plan is not empty"
        assert second_plan.stale_nodes == plan.stale_nodes

    def _build_inventory(self):
        candidates = {name: node for name, node in self.cluster.nodes.items() if node.health in _STATUS}
        servers = [
            CloudResource(node.server, name, {"status": _STATUS[node.health]}) for name, node in candidates.items()
        ]
        return CloudInventory(listings={"server": servers})
