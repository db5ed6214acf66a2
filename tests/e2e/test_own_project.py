"""oscluster installed outside the checkout, and the project that its `init` writes."""

import json
import os
import shutil
import sys
import uuid
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from oscluster.cli.init import init_project
from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.inventory import fetch_inventory
from oscluster.plan import make_plan
from oscluster.spec import load_spec
from tests.e2e.harness import CHECKOUT, connect_to_cloud
from tests.support.projects import PUBLIC_KEY, commit_all, read_code_block, run_shell

SOURCES = ("pyproject.toml", "setup.py", "README.md", "oscluster", "components")
PYTHON = Path(sys.executable).resolve()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Return a git repository with a copy of the sources, because a build writes to its source tree."""
    copy = tmp_path_factory.mktemp("source")
    for name in SOURCES:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(CHECKOUT / name, copy)
    commit_all(copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    run_shell(
        f"uv build --quiet --wheel --out-dir {(output_directory := tmp_path_factory.mktemp('dist'))}",
        source,
        os.environ,
    )
    return next(output_directory.glob("*.whl"))


@pytest.fixture
def project(sandbox):
    return sandbox.add_project(f"own-{uuid.uuid4().hex[:8]}", quotas="default")


@pytest.fixture
def user_environment(tmp_path, sandbox):
    """Return environment variables whose PATH has `pulumi` and `uv`, but not the checkout's `oscluster`."""
    (programs := tmp_path / "programs").mkdir()
    for name in ("pulumi", "uv"):
        (programs / name).symlink_to(shutil.which(name))
    other_directories = [directory for directory in os.get_exec_path() if not Path(directory, "oscluster").exists()]
    path = os.pathsep.join([str(programs), *other_directories])
    # The locked versions are already in uv's cache.
    constraints = tmp_path / "constraints.txt"
    run_shell(f"uv export --quiet --frozen --no-hashes --no-emit-project -o {constraints}", CHECKOUT, os.environ)
    uv_variables = {"UV_CONSTRAINT": str(constraints), "UV_PYTHON": str(PYTHON)}
    return sandbox.environ() | uv_variables | {"PATH": path, "OSCLUSTER_SANDBOX": str(sandbox.root)}


def test_wheel_contains_every_tracked_package_file(source, wheel):
    tracked = run_shell("git ls-files oscluster components", source, os.environ).split()
    expected = {f"oscluster/{name.removeprefix('oscluster/')}" for name in tracked}
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_sandbox_without_extra_suggests_installing_it(wheel, user_environment, tmp_path):
    run_shell(f"uv venv --quiet plain && uv pip install --quiet --python plain {wheel}", tmp_path, user_environment)
    cold_environment = user_environment | {
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "OSCLUSTER_SANDBOX": str(tmp_path / "box"),
    }
    assert "pip install 'oscluster[sandbox]'" in run_shell(
        "! plain/bin/oscluster sandbox up 2>&1", tmp_path, cold_environment
    )


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.soak)])
def test_installed_oscluster_initializes_project_that_deploys(
    origin, request, source, sandbox, project, user_environment, tmp_path
):
    if origin == "wheel":
        install_url = expected_url = request.getfixturevalue("wheel").as_uri()
        install = "uv venv --quiet; uv pip install --quiet --python .venv -r requirements.txt"
    else:
        install_url = f"git+{source.as_uri()}"
        expected_url = f"git+file://{source}@{run_shell('git rev-parse HEAD', source, user_environment).strip()}"
        install = f"""
            uv pip compile --quiet --no-deps requirements.txt
            {PYTHON} -m venv .venv; .venv/bin/pip install --quiet -r requirements.txt
        """
    run_shell(
        f"uv venv --quiet tool && uv pip install --quiet --python tool 'oscluster @ {install_url}'",
        tmp_path,
        user_environment,
    )
    run_shell(f"HOME={tmp_path} tool/bin/oscluster init mine --cloud {project.cloud}", tmp_path, user_environment)
    project_directory = tmp_path / "mine"
    assert (project_directory / "requirements.txt").read_text().startswith(f"oscluster[sandbox] @ {expected_url}\n")

    script = f"""
        {install}
        . ./.envrc
        oscluster validate
        pytest --quiet
        oscluster sandbox up
        eval "$(oscluster sandbox env --cloud {project.cloud})"
        export PULUMI_BACKEND_URL=file://{tmp_path}
        pulumi stack init dev --non-interactive
        pulumi up --yes --skip-preview --non-interactive
        # An export needs neither the stack file nor the cloud.
        mv stacks elsewhere
        OS_CLIENT_CONFIG_FILE=/dev/null oscluster export ssh-config dev > ssh-config 2> notes
    """
    run_shell(script, project_directory, user_environment)

    cloud = connect_to_cloud(sandbox, project.cloud)
    servers = {server.name: server for server in cloud.compute.servers()}
    nodes = ("masters-0", "workers-0", "workers-1", "bastion-0")
    assert {name: server.status for name, server in servers.items()} == {f"dev-{node}": "ACTIVE" for node in nodes}
    (port,), (public,) = cloud.network.ports(device_id=servers["dev-workers-1"].id), cloud.network.ips()
    worker, bastion = (
        set(run_shell(f"ssh -G -F ssh-config dev-{node}", project_directory, user_environment).splitlines())
        for node in nodes[2:]
    )
    assert {f"hostname {port.fixed_ips[0]['ip_address']}", "user ubuntu", "proxyjump dev-bastion-0"} <= worker
    assert f"hostname {public.floating_ip_address}" in bastion
    assert "umask 077" in (project_directory / "notes").read_text()


@pytest.fixture
def run_init(sandbox, project, tmp_path, monkeypatch):
    for name, value in (sandbox.env(project.cloud) | {"HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)

    def run_init(**settings):
        sandbox.set(project, **settings)
        init_project(tmp_path / "configured", cloud=project.cloud, allow_from=("203.0.113.0/24",))
        return tmp_path / "configured/stacks/dev.yaml"

    return run_init


def test_offline_init_matches_init_against_sandbox(run_init, tmp_path):
    init_project(tmp_path / "offline")
    assert run_init().read_text() == (tmp_path / "offline/stacks/dev.yaml").read_text()


RESTRICTIONS = [
    ({"diskless_flavors": True}, "root_volume: {size_gb: 20}  # the flavor has no disk"),
    ({"external_networks": "several"}, "alternatives: public-2"),
    ({"external_networks": "none"}, "external_network: none"),
    ({"only_ovn": True}, "provider: ovn"),
]


@pytest.mark.parametrize(("settings", "expected_text"), RESTRICTIONS)
def test_init_supports_restricted_cloud_with_read_only_requests(run_init, sandbox, project, settings, expected_text):
    path = run_init(**settings)
    assert expected_text in path.read_text()
    assert {request.method for request in sandbox.requests(project) if request.service != "keystone"} == {"GET"}
    spec = load_spec(path)
    inventory = fetch_inventory(OpenStackClient({"cloud": project.cloud}), make_plan(spec).inventory_requests)
    assert make_plan(spec, inventory=inventory).diagnostics == ()


@pytest.mark.soak
@pytest.mark.parametrize("external", ["several", "none"])
def test_stack_file_for_restricted_cloud_deploys(create_harness, tmp_path, external):
    harness = create_harness(quotas="default")
    harness.sandbox.set(harness.project, diskless_flavors=True, only_ovn=True, external_networks=external)
    harness.run_oscluster("init", tmp_path, "--cloud", harness.project.cloud, env={"HOME": str(tmp_path)})
    harness.write_file(tmp_path / "stacks/dev.yaml")
    harness.up()
    assert [server["status"] for server in harness.list_servers()] == ["ACTIVE"] * (3 if external == "none" else 4)


def test_documented_program_creates_node_with_explicit_provider(create_harness):
    harness = create_harness()
    (harness.directory / "__main__.py").write_text(read_code_block("own-project.md", "osc.Router"))
    config = {
        "cloud": harness.project.cloud,
        "externalNetworkId": harness.cloud.network.find_network("public").id,
        "imageId": harness.cloud.image.find_image("debian-13").id,
        "flavorId": harness.cloud.compute.find_flavor("m1.small").id,
        "publicKey": PUBLIC_KEY,
    }
    path = harness.directory / f"Pulumi.{harness.stack}.yaml"
    settings = {f"oscluster:{key}": value for key, value in config.items()}
    settings["pulumi:disable-default-providers"] = ["openstack"]
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"config": settings}))
    output = harness.run_pulumi("up", "--yes", "--skip-preview").text
    (server,) = harness.list_servers()
    (address,) = harness.get_addresses(server["id"])
    assert (server["name"], server["status"], server["security_groups"]) == ("box", "ACTIVE", [{"name": "lab-ssh"}])
    assert f"address: {json.dumps(address)}" in output


@pytest.mark.soak
def test_pip_installs_requirements_txt_at_locked_versions(source, user_environment, tmp_path):
    shutil.copytree(source, clone := tmp_path / "clone")
    shutil.copy(CHECKOUT / "requirements.txt", clone)
    script = f"{PYTHON} -m venv .venv; .venv/bin/pip install --quiet -r requirements.txt; .venv/bin/pip freeze"
    assert f"pulumi=={version('pulumi')}" in run_shell(script, clone, user_environment).split()
    assert run_shell(".venv/bin/oscluster --version", clone, user_environment).strip() == version("oscluster")
