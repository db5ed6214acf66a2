"""Exports and user data, parsed by Ansible, SSH and cloud-init. No test opens a connection."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from shutil import which

import pytest

from oscluster.export.formats import export_stacks
from oscluster.plan.resources.guest_scripts import DEFAULT_ROUTES_SCRIPT, MOUNT_SCRIPT
from oscluster.testing import mock_stack
from tests.support.projects import PUBLIC_KEY
from tests.support.stack_outputs import JUMP_HOST, POOLS_WITH_BASTION, SPECIAL_SYNTAX_LABELS, create_outputs


@pytest.fixture(scope="module")
def outputs():
    workers = {"count": 1, "labels": SPECIAL_SYNTAX_LABELS, "groups": ["edge-1", "2nd", "all"], "ssh_user": "me@corp"}
    return create_outputs(POOLS_WITH_BASTION | {"workers": workers}, ssh={"jump": JUMP_HOST})


def write_export(tmp_path, export_format, outputs):
    (path := tmp_path / f"{export_format}.yaml").write_text(export_stacks(export_format, {"c": outputs}).text)
    return path


def run_command(*command, **env):
    process = subprocess.run(command, env=os.environ | env, input="", capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process


def run_ansible(program, inventory, *arguments):
    process = run_command(program, "-i", inventory, *arguments, ANSIBLE_HOME=str(inventory.parent), LC_ALL="C.UTF-8")
    assert "WARNING" not in process.stderr, process.stderr
    return process.stdout


def parse_ssh_settings(settings):
    return dict(line.split(" ", 1) for line in settings.splitlines() if " " in line)


def parse_ssh_route(settings):
    return tuple(parse_ssh_settings(settings).get(key) for key in ("hostname", "user", "proxyjump", "hostkeyalias"))


def test_ssh_config_routes_through_jump_host_and_bastion(outputs, tmp_path):
    config, (bastion, master, worker) = write_export(tmp_path, "ssh-config", outputs), outputs["nodes"].values()
    assert [
        parse_ssh_route(run_command("ssh", "-G", "-F", config, node["hostname"]).stdout)
        for node in (bastion, master, worker)
    ] == [
        (bastion["floating_ip"], "debian", JUMP_HOST, bastion["id"]),
        (master["address"], "ubuntu", "c-bastion-0", master["id"]),
        (worker["address"], "me@corp", "c-bastion-0", worker["id"]),
    ]


@pytest.mark.parametrize("export_format", ["ansible", "kubespray"])
def test_ansible_passes_route_key_and_checking_mode_to_both_ssh_commands(outputs, tmp_path, export_format):
    (ssh := tmp_path / "ssh").write_text('#!/bin/sh\nexec ssh -G -F /dev/null "$@"\n')
    ssh.chmod(0o755)
    (key := tmp_path / "it's a key").touch()
    task = ["workers", "-m", "raw", "-a", "true", "-e", f"ansible_ssh_executable={ssh}"]
    # A variable can itself be a template.
    key_variable = json.dumps({"ansible_ssh_private_key_file": f"{{{{ inventory_dir }}}}/{key.name}"})
    task += ["--private-key", key] if export_format == "ansible" else ["-e", key_variable]
    task += ["-e", "ansible_host_key_checking=false", "--ssh-extra-args=-o 'SetEnv=NOTE=\"a 1%\"'"]
    settings = run_ansible("ansible", write_export(tmp_path, export_format, outputs), *task).strip()
    bastion, _, worker = outputs["nodes"].values()
    assert parse_ssh_route(settings) == (worker["address"], "me@corp", None, worker["id"])
    assert f"/{worker['id'][:13]}\n" in settings.partition("controlpath ")[2]

    command = parse_ssh_settings(settings)["proxycommand"]
    arguments = shlex.split(command.replace("[%h]:%p", "node:22").replace("%%", "%"))[1:]
    bastion_settings = run_command(ssh, *arguments).stdout
    assert parse_ssh_route(bastion_settings) == (bastion["floating_ip"], "debian", JUMP_HOST, bastion["id"])
    options = parse_ssh_settings(bastion_settings)
    assert (options["identityfile"], options["stricthostkeychecking"]) == (str(key), "false")
    assert options["setenv"] == parse_ssh_settings(settings)["setenv"] == "NOTE=a 1%"


def list_inventory(inventory):
    entries = json.loads(run_ansible("ansible-inventory", inventory, "--list"))
    variables = entries.pop("_meta")["hostvars"]
    return {
        name: group.get("hosts") or group["children"] for name, group in entries.items() if name != "all"
    }, variables


def test_inventory_has_group_per_pool_role_and_user_group(outputs, tmp_path):
    assert list_inventory(write_export(tmp_path, "ansible", outputs))[0] == {
        **{name: ["c-bastion-0"] for name in ("bastion", "role_bastion")},
        **{name: ["c-masters-0"] for name in ("masters", "role_master")},
        **{name: ["c-workers-0"] for name in ("workers", "role_worker", "edge_1", "_2nd")},
    }


def test_kubespray_inventory_has_its_groups_and_fixed_addresses(outputs, tmp_path):
    groups, variables = list_inventory(write_export(tmp_path, "kubespray", outputs))
    assert groups["kube_control_plane"] == groups["etcd"] == ["c-masters-0"]
    assert (groups["kube_node"], groups["bastion"]) == (["c-workers-0"], ["c-bastion-0"])
    assert groups["k8s_cluster"] == ["kube_control_plane", "kube_node"]
    master = variables["c-masters-0"]
    assert master["ip"] == master["access_ip"] == outputs["nodes"]["masters-0"]["address"]


def test_ansible_does_not_evaluate_labels(outputs, tmp_path):
    task = ["workers", "-m", "debug", "-a", "msg={{ [node_labels, oscluster_labels] }}"]
    output = run_ansible("ansible", write_export(tmp_path, "kubespray", outputs), *task)
    assert json.loads(output.partition("=>")[2])["msg"] == [SPECIAL_SYNTAX_LABELS, SPECIAL_SYNTAX_LABELS]


def test_key_save_command_writes_valid_key_with_mode_600(outputs, tmp_path):
    (tmp_path / ".ssh").mkdir()
    save_command = export_stacks("ssh-config", {"c": outputs}).notes[0].hint.splitlines()[0]
    run_command(
        "sh", "-c", f'pulumi() {{ echo "$KEY"; }}; {save_command}', HOME=str(tmp_path), KEY=outputs["ssh_private_key"]
    )
    assert (key := tmp_path / ".ssh/oscluster-c").stat().st_mode & 0o777 == 0o600
    assert run_command("ssh-keygen", "-y", "-f", key).stdout.startswith("ssh-ed25519 ")


CUSTOM_KEY = PUBLIC_KEY.replace("ECAwQF", "ECAwQG")
CLOUD_CONFIG = f"#cloud-config\nssh_authorized_keys: [{CUSTOM_KEY}]\nbootcmd: [echo grüß]\npackages: [git]\n"
SCRIPT = "#!/bin/sh\necho grüß\n"
MIME = (
    'Content-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n\n--b\nContent-Type: text/cloud-config\n\n'
    f"{CLOUD_CONFIG.replace('grüß', 'hi')}\n--b--\n"
)

# Process user data as cloud-init does at boot, up to writing the files that its modules read.
PROCESS_USER_DATA = """
import json, pathlib, sys, yaml
from cloudinit import handlers, helpers, user_data
from cloudinit.handlers import cloud_config, shell_script

root = pathlib.Path(sys.argv[1])
paths = helpers.Paths({"cloud_dir": str(root)})
registry = helpers.ContentHandlers()
merger, scripts = cloud_config.CloudConfigPartHandler(paths), shell_script.ShellScriptPartHandler(paths)
merger.cloud_fn, scripts.script_dir = str(root / "merged"), str(root / "scripts")
for handler in (merger, scripts):
    registry.register(handler)
    handlers.call_begin(handler, None, "once-per-instance")
message = user_data.UserDataProcessor(paths).process((root / "user-data").read_bytes())
state = {"handlers": registry, "data": None, "frequency": "once-per-instance", "excluded": []}
handlers.walk(message, handlers.walker_callback, state)
handlers.call_end(merger, None, "once-per-instance")
script_texts = [path.read_text() for path in root.glob("scripts/*")]
print(json.dumps([yaml.safe_load((root / "merged").read_text()), script_texts]))
"""


def get_cloud_init_python_command():
    """Return the command prefix that runs Python with cloud-init's modules, read from the `cloud-init` script."""
    lines = Path(which("cloud-init")).read_text().splitlines()
    if lines[0] == "#!/bin/sh":
        variable, _, interpreter, *_ = shlex.split(lines[1])
        return ["env", variable, interpreter]
    return lines[0].removeprefix("#!").split()


@pytest.mark.parametrize(
    ("user_data", "keys", "commands", "scripts"),
    [
        (None, [], [], []),
        (CLOUD_CONFIG, [CUSTOM_KEY], ["echo grüß"], []),
        (MIME, [CUSTOM_KEY], ["echo hi"], []),
        (SCRIPT, [], [], [SCRIPT]),
    ],
    ids=["none", "cloud-config", "mime", "script"],
)
def test_cloud_init_merges_generated_and_custom_user_data_into_valid_config(
    tmp_path, user_data, keys, commands, scripts
):
    stack_file = {
        "ssh": {"more_keys": {"ci": PUBLIC_KEY}},
        "networks": {"a": {"cidr": "10.1.0.0/24"}, "b": {"cidr": "10.2.0.0/24", "routed": True}},
        "pools": {"workers": {"count": 1, "image": "i", "flavor": "f", "user_data": user_data}},
        "defaults": {"volumes": {"data": {"size_gb": 1, "mount": "/mnt/data"}}},
    }
    (tmp_path / "c.yaml").write_text(json.dumps(stack_file))
    (server,) = mock_stack(tmp_path / "c.yaml").of("Instance").values()
    (tmp_path / "user-data").write_text(server.inputs["userData"])

    merged, script_texts = json.loads(
        run_command(*get_cloud_init_python_command(), "-c", PROCESS_USER_DATA, tmp_path).stdout
    )
    assert (merged["ssh_authorized_keys"], script_texts) == ([*keys, PUBLIC_KEY], scripts)
    assert merged["bootcmd"][: len(commands)] == commands
    generated_commands = "\n".join(merged["bootcmd"][len(commands) :])
    assert DEFAULT_ROUTES_SCRIPT in generated_commands and MOUNT_SCRIPT in generated_commands
    assert merged.get("packages") == (["git"] if keys else None)
    # `cloud-init schema` rejects multipart input, so validate the merged config instead.
    config_file = tmp_path / ("merged" if user_data else "user-data")
    assert run_command("cloud-init", "schema", "--config-file", config_file).stdout.startswith("Valid ")
