import shlex

import pytest
import yaml

from oscluster.plan import make_plan
from oscluster.review.compare import review_edit
from oscluster.review.review import Level
from oscluster.testing import mock_stack
from tests.support.cloud import FakeCloud
from tests.support.stacks import BASE, apply_edits, assert_accepted, get_diagnostics, get_warnings, make_spec

DEVICE = "/dev/disk/by-id/virtio-"


def make_volumes_edit(**volumes):
    return {"pools": {"workers": {"volumes": volumes}}}


def render_cloud_config(plan, node="workers-0"):
    user_data = plan.nodes[node].server.user_data
    return yaml.safe_load(user_data.render({name: name[7:] for name in user_data.resource_placeholders}))


def get_mount_arguments(plan, node="workers-0"):
    arguments = shlex.split(render_cloud_config(plan, node)["bootcmd"][-1])
    return arguments[arguments.index("sh") + 2 :]


def test_parent_directory_is_mounted_first():
    edit = make_volumes_edit(
        logs={"size_gb": 1, "mount": "/data/logs", "filesystem": "xfs"},
        data={"size_gb": 1, "mount": "/data"},
        raw={"size_gb": 1},
    )
    assert get_mount_arguments(make_plan(make_spec(edit))) == [
        *(f"{DEVICE}data", "/data", "ext4", "new"),
        *(f"{DEVICE}logs", "/data/logs", "xfs", "new"),
    ]


def test_only_volume_created_with_its_server_is_new():
    cloud = FakeCloud(make_volumes_edit(data={"size_gb": 1, "mount": "/data"}))
    plan = cloud.plan(cloud.make_replace_edit("workers-0"), "pools: {workers: {count: 4}}")
    assert [get_mount_arguments(plan, node)[-1] for node in ("workers-0", "workers-3")] == ["old", "new"]
    existing = "nodes: {workers-0: {volumes: {data: {existing: archive, mount: /data}}}}"
    assert get_mount_arguments(make_plan(make_spec(existing)))[-1] == "old"


@pytest.mark.parametrize(("directory", "expected_mounts"), [("/mnt/data", [["ephemeral0"]]), ("/mntx", None)])
def test_ephemeral_disk_is_not_mounted_over_volume(directory, expected_mounts):
    plan = make_plan(make_spec(make_volumes_edit(data={"size_gb": 1, "mount": directory})))
    assert render_cloud_config(plan).get("mounts") == expected_mounts


def test_only_mount_makes_existing_nodes_stale():
    cloud = FakeCloud()
    cloud.up()
    assert not cloud.up(make_volumes_edit(data={"size_gb": 1})).stale_nodes
    assert cloud.plan(make_volumes_edit(data={"mount": "/data"})).stale_nodes["workers-0"] == ("mount",)


def test_volume_added_to_existing_server_warns():
    cloud, edit = FakeCloud(), make_volumes_edit(data={"size_gb": 1, "mount": "/data"})
    assert "only a new server mounts" not in get_warnings(cloud.plan(edit))
    cloud.up()
    assert "only a new server mounts the volume data" in get_warnings(assert_accepted(cloud.plan(edit)))


def test_placeholder_is_device_in_node_output(tmp_path):
    edit = make_volumes_edit(a={"size_gb": 1}, b={"size_gb": 1})
    (path := tmp_path / "lab.yaml").write_text(
        yaml.safe_dump(apply_edits(edit, 'pools: {workers: {user_data: \'{"disk": "%volume:b%"}\'}}'))
    )
    stack = mock_stack(path)
    for name in ("workers-0", "workers-1"):
        device = stack.outputs["nodes"][name]["volumes"]["b"]["device"]
        assert stack.of("Instance")[f"lab-{name}"].inputs["userData"] == f'{{"disk": "{device}"}}'


def test_placeholder_uses_disk_bus_of_image():
    cloud = FakeCloud()
    cloud.get_attributes("image", "ubuntu-id")["hw_disk_bus"] = "scsi"
    plan = cloud.plan(make_volumes_edit(data={"size_gb": 1, "mount": "/data"}))
    assert get_mount_arguments(plan)[0] == "/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_data"


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        *(
            ({"volumes": {"a": {"size_gb": 1, "mount": mount}}}, "is not a mount point")
            for mount in ("/", "data", "/data/", "/a/../etc", "/a b", "/a;id", "/$HOME", "/a\n/b")
        ),
        *(
            ({"volumes": {"a": {"size_gb": 1, "mount": mount}}}, "would hide files")
            for mount in ("/etc", "/usr", "/var", "/var/lib", "/dev/disk", "/proc/data")
        ),
        ({"volumes": {name: {"size_gb": 1, "mount": "/data"} for name in "ab"}}, "a and b have the same mount point"),
        ({"volumes": {"a": {"size_gb": 1, "filesystem": "xfs"}}}, "`mount` is missing"),
        ({"volumes": {"a": {"size_gb": 1, "mount": "/a", "filesystem": "ntfs"}}}, "ntfs"),
        ({"volumes": {"a": {"state": "absent"}}, "user_data": "%volume:a%"}, "%volume:a% in the user data is not"),
    ],
)
def test_invalid_mount_is_rejected(settings, expected_text):
    (diagnostic,) = get_diagnostics(yaml.safe_dump(apply_edits({"pools": {"workers": settings}}, base=BASE)))
    assert expected_text in str(diagnostic)


@pytest.mark.parametrize(
    ("volumes", "expected_level"),
    [
        ({"data": {"mount": None}}, Level.CAREFUL),
        ({"data": {"mount": "/other"}}, Level.CAREFUL),
        ({"raw": {"mount": "/raw"}}, Level.SAFE),
        ({name: {"size_gb": 1, "mount": f"/{name}"} for name in "ab"}, Level.SAFE),
    ],
)
def test_only_removed_or_moved_mount_is_a_risk(volumes, expected_level):
    old = make_volumes_edit(data={"size_gb": 1, "mount": "/data"}, raw={"size_gb": 1})
    assert review_edit("lab", make_spec(old), make_spec(old, make_volumes_edit(**volumes))).level == expected_level
