"""Run one cluster on the real engine, and compare it with the model."""

import json
import re
from collections import Counter
from contextlib import contextmanager
from random import Random

import yaml

from tests.e2e.harness import StackHarness
from tests.e2e.soak import guarantees
from tests.e2e.soak.cloud import CloudSnapshot
from tests.e2e.soak.edit_generator import EditGenerator
from tests.e2e.soak.edits import INITIAL_FILE, PROJECT_IMAGE
from tests.e2e.soak.model import ClusterModel, check_diff, check_zones

_SECRET = "marker-5f1e0c7a"
_REJECTION_MESSAGE = "oscluster rejected"


class SoakRunner(StackHarness):
    def __init__(self, sandbox, directory, seed):
        self.seed, self.random, self.counts, self.steps = seed, Random(seed), Counter(), []
        super().__init__(sandbox, directory, users=2)
        self.cluster, self.urns = ClusterModel(runs_hooks=True), {}
        self.generator = EditGenerator(self.random, self.cluster)
        self.expects_empty_preview = False
        """False if the cloud or the credentials have changed since the last `up`."""
        self.user = self.project.cloud
        self.run_pulumi("config", "set", "--secret", "token", _SECRET)
        self.publish_image()
        self.snapshot = CloudSnapshot(self)

    def run(self, *command, **options):
        self.counts[f"command: {command[0]}"] += 1
        result = super().run(*command, **options)
        with (self.directory / "commands.log").open("a") as log:
            log.write(f"$ {' '.join(command[:2])}\n{result.text}\n")
        guarantees.check_no_secret(_SECRET, result.text)
        return result

    @contextmanager
    def record_step(self, name):
        self.steps.append(f"{len(self.steps)}. {name}")
        try:
            yield
        except Exception as error:
            error.add_note("\n".join([f"Seed {self.seed}, in {self.directory}. The steps:", *self.steps]))
            raise
        self.counts[f"step: {name}"] += 1
        print(f"seed {self.seed}, step {self.steps[-1]}", flush=True)

    def add_step_note(self, text):
        self.steps[-1] += f"; {text}"

    def build(self, file=INITIAL_FILE):
        with self.record_step("build"):
            self.apply_file([], file)

    def apply_file(self, names, file, first_attempt=None, requested_nodes=()):
        """Write `file`, run `pulumi up`, and compare the result with the model.

        `first_attempt(prediction)` runs before that `up`. If it completes its own `up`, it returns that result.
        """
        prediction, previous = self.cluster.predict(file, requested_nodes), self.cluster.file
        self.add_step_note(", ".join(names) or "no edit")
        self.counts.update(f"edit: {name}" for name in names)
        self._write_yaml(file, self.path)
        if previous and previous != file:
            self._check_offline_diff(previous, file, prediction)
        if prediction.errors:
            self.add_step_note(f"rejected: {', '.join(sorted(prediction.errors))}")
            self._check_rejected()
            self._write_yaml(previous, self.path)
            return
        self.add_step_note(" ".join(f"{key}={sorted(names)}" for key, names in vars(prediction).items() if names))
        nodes, objects = set(self.cluster.nodes), self.cluster.list_objects() if previous else set()
        self.cluster.apply(file, prediction)
        retained_objects = (objects & self.cluster.list_objects()) - {("server", name) for name in prediction.replaced}
        result = first_attempt(prediction) if first_attempt else None
        if first_attempt and not result:
            guarantees.check_nothing_deleted(self.snapshot, CloudSnapshot(self), retained_objects)
        result = result or self.run_up()
        before, self.snapshot = self.snapshot, CloudSnapshot(self)
        guarantees.check_nothing_deleted(before, self.snapshot, retained_objects)
        self._record_new_servers(prediction, result)
        self._check_exit_status(prediction, result)
        check_zones(self.cluster, prediction, nodes)
        self.check_cloud()
        guarantees.check_outputs(self.cluster, prediction, self.snapshot, self._read_stack_outputs())
        self.expects_empty_preview = True
        self.check_empty_preview()

    def run_up(self, *arguments):
        return self.run_pulumi("up", "--yes", "--skip-preview", *arguments, expect_success=None)

    def check_cloud(self):
        guarantees.check_cloud_matches_model(self.cluster, self.snapshot)
        guarantees.check_in_place_updates(self.cluster, self.snapshot)
        guarantees.check_ingress_rules(self.cluster.file, self.snapshot)
        guarantees.check_no_secret(_SECRET, self.checkpoint_path.read_text())
        guarantees.check_same_urns(self.urns, self.read_state_resources())

    def check_empty_preview(self):
        result = self.run_pulumi("preview", "--expect-no-changes", "--diff", expect_success=None)
        assert result.returncode == 0, f"guarantee 3: the preview is not empty\n{result.text}"

    def check_cloud_unchanged(self):
        """Assert that the cloud has not changed since the last snapshot."""
        assert CloudSnapshot(self).objects == self.snapshot.objects, "the cloud changed"
        self.check_cloud()

    def _check_rejected(self):
        resources, writes = self.read_state_resources(), self.list_writes()
        result = self.run_up()
        guarantees.check_nothing_deleted(self.snapshot, CloudSnapshot(self), self.cluster.list_objects())
        assert result.returncode and _REJECTION_MESSAGE in result.text, (
            f"guarantee 2: the edit was not rejected\n{result.text}"
        )
        assert self.list_writes() == writes, "guarantee 2: the error came after a write"
        assert _get_resource_ids(self.read_state_resources()) == _get_resource_ids(resources), (
            "guarantee 2: the rejected run changed the state"
        )
        assert re.search(r"trial\.yaml:\d+", result.text), f"guarantee 2: the error has no location\n{result.text}"

    def _check_offline_diff(self, previous, file, prediction):
        """Assert that the diff matches the model. It may differ from the cloud because of the cluster's history."""
        self._write_yaml(previous, old := self.directory / "old.yaml")
        result = self.run_oscluster("diff", old.name, str(self.path), "--format", "json", expect_success=None)
        offline_prediction = check_diff(json.loads(result.stdout), previous, file)
        assert result.returncode == bool(offline_prediction.errors), result.text
        self.counts[
            "diff: predicted"
            if _get_outcome(offline_prediction) == _get_outcome(prediction)
            else "diff: depends on history"
        ] += 1

    def _record_new_servers(self, prediction, result):
        for name in prediction.created:
            node, server = self.cluster.nodes[name], self.snapshot.servers.get(name)
            assert server and server["id"] != node.server, f"{name} was not built\n{result.text}"
            node.server = server["id"]
            node.zone = server["OS-EXT-AZ:availability_zone"] or self._read_requested_zone(node.server)

    def _read_requested_zone(self, server_id):
        """Return the zone in the state's inputs. Nova shows none for a server that failed to boot."""
        resource = next(resource for resource in self.read_state_resources() if resource.get("id") == server_id)
        return resource["inputs"].get("availabilityZoneHints")

    def _check_exit_status(self, prediction, result):
        assert not (prediction.failed and result.returncode == 0), (
            f"guarantee 4: succeeded, with {prediction.failed} failed\n{result.text}"
        )
        assert prediction.failed or result.returncode == 0, f"the run failed\n{result.text}"
        for name in prediction.failed:
            line = f"{name}: {{replace: {self.cluster.nodes[name].server[:8]}}}"
            assert line in result.text, f"guarantee 4: the run does not suggest `{line}`\n{result.text}"

    def _write_yaml(self, file, path):
        path.write_text(yaml.safe_dump(json.loads(json.dumps(file)), sort_keys=False))

    def read_state_resources(self):
        return json.loads(self.checkpoint_path.read_text())["checkpoint"]["latest"]["resources"]

    def _read_stack_outputs(self):
        return next(item["outputs"] for item in self.read_state_resources() if item["type"] == "pulumi:pulumi:Stack")

    def use_credentials(self, cloud):
        """Give the stack's clouds.yaml entry the credentials of `cloud`, as another user's file would."""
        clouds = yaml.safe_load((self.sandbox.root / "clouds.yaml").read_text())["clouds"]
        self._write_yaml({"clouds": {self.project.cloud: clouds[cloud]}}, path := self.directory / "credentials.yaml")
        self.env["OS_CLIENT_CONFIG_FILE"] = str(path)

    def retire_image(self):
        if image := self.cluster.images.get(PROJECT_IMAGE):
            self.cloud.image.delete(f"/images/{image}").raise_for_status()
        self.cluster.images[PROJECT_IMAGE], self.expects_empty_preview = None, False

    def publish_image(self):
        """Upload an image with a new ID under the same name."""
        self.retire_image()
        self.cluster.images[PROJECT_IMAGE] = self.upload_image(PROJECT_IMAGE)


def _get_resource_ids(resources):
    return {(resource["urn"], resource.get("id")) for resource in resources}


def _get_outcome(prediction):
    return "rejected" if prediction.errors else (prediction.added, prediction.removed, prediction.replaced)
