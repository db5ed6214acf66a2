"""The shell step of the scheduled drift workflow, run against the sandbox."""

from tests.e2e.drift_changes import Cluster, add_rule
from tests.e2e.harness import CHECKOUT
from tests.e2e.test_workflows import WorkflowRunner


def test_workflow_fails_and_writes_summary_only_on_drift(create_harness, tmp_path):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1}}})
    harness.up()
    context = {
        "matrix.stack": harness.stack,
        **{f"secrets.{name}": harness.env[name] for name in ("PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE")},
    }
    runner = WorkflowRunner(CHECKOUT, tmp_path, harness.env, context)
    assert "has no secret CLOUDS_YAML" in runner.run_step("Detect drift", 1, harness.directory)
    runner.env["OS_CLIENT_CONFIG_FILE"] = harness.env["OS_CLIENT_CONFIG_FILE"]
    runner.run_step("Detect drift", 0, harness.directory)
    rule_id = add_rule().apply_change(Cluster(harness))
    assert rule_id not in runner.read_file("GITHUB_STEP_SUMMARY")
    runner.run_step("Detect drift", 3, harness.directory)
    assert rule_id in runner.read_file("GITHUB_STEP_SUMMARY")
