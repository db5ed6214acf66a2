"""`pulumi up --strict` requires the update to have the inputs of its preview."""


def test_new_stack_deploys_with_strict(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"masters": {"count": 1}}})
    harness.run_pulumi("up", "--yes", "--strict", env={"PULUMI_EXPERIMENTAL": "true"})
    assert harness.get_servers_by_name().keys() == {"masters-0"}
