import os
import subprocess
from importlib.metadata import version

import pytest

from oscluster.errors import OsclusterError
from tools import pulumi_build, pulumi_cli


def write_fake_pulumi(directory, reported_version):
    directory.mkdir(parents=True)
    executable = directory / "pulumi"
    executable.write_text(f'#!/bin/sh\nif [ "$1" = version ]; then echo {reported_version}; else /usr/bin/env; fi\n')
    executable.chmod(0o755)
    return str(directory)


@pytest.fixture
def build_directory(tmp_path, monkeypatch):
    directory = tmp_path / "a user's cache"
    write_fake_pulumi(directory / "bin", "built")
    monkeypatch.setattr(pulumi_cli, "ensure_build", lambda: directory)
    monkeypatch.setenv("PATH", str(tmp_path))
    return directory


@pytest.fixture
def run_launcher(tmp_path, build_directory):
    def run_launcher(*arguments, **env):
        pulumi_cli.install_launcher(tmp_path / "pulumi")
        return subprocess.check_output([tmp_path / "pulumi", *arguments], env=env, text=True).strip()

    return run_launcher


def parse_variables(output):
    return dict(line.split("=", 1) for line in output.splitlines())


def test_supported_pulumi_on_path_is_used_even_after_an_older_one(tmp_path, monkeypatch, run_launcher):
    sdk_version = f"v{version('pulumi')}"
    path = [write_fake_pulumi(tmp_path / "old", "v3.99.0"), write_fake_pulumi(tmp_path / "sdk_version", sdk_version)]
    monkeypatch.setenv("PATH", os.pathsep.join(path))
    assert run_launcher("version") == sdk_version
    assert "PULUMI_HOME" not in parse_variables(run_launcher())


@pytest.mark.parametrize("reported_version", ["v3.99.0", "dev"])
def test_source_build_is_used_if_pulumi_on_path_is_unsupported(tmp_path, monkeypatch, run_launcher, reported_version):
    monkeypatch.setenv("PATH", write_fake_pulumi(tmp_path / "old", reported_version))
    assert run_launcher("version") == "built"


def test_official_release_is_downloaded_if_source_build_is_unavailable(tmp_path, monkeypatch, run_launcher):
    write_fake_pulumi(tmp_path / "official", "downloaded")
    monkeypatch.setattr(pulumi_cli, "ensure_build", lambda: None)
    monkeypatch.setattr(pulumi_cli, "download_pulumi", lambda: tmp_path / "official" / "pulumi")
    assert run_launcher("version") == "downloaded"


def test_download_error_lists_alternatives(monkeypatch):
    def fail_download():
        raise OSError("no route")

    monkeypatch.setattr("pulumi.automation.PulumiCommand.install", fail_download)
    with pytest.raises(OsclusterError, match=r"no route\s+Put Pulumi"):
        pulumi_cli.download_pulumi()


def test_source_build_is_unavailable_with_unsupported_go(tmp_path, monkeypatch):
    for name in ("go", "micromamba"):
        (tmp_path / name).write_text("#!/bin/sh\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(pulumi_build, "ensure_cached", lambda *_: tmp_path)
    assert pulumi_build.ensure_build() is None


def test_find_on_path_skips_the_launcher(build_directory, run_launcher):
    (build_directory / "bin" / "pulumi").write_text("#!/bin/sh\necho v3.999.0\n")
    run_launcher()
    assert pulumi_cli.find_on_path() is None


def test_parallelism_defaults_to_256(run_launcher):
    assert parse_variables(run_launcher())["PULUMI_PARALLEL"] == "256"
    assert parse_variables(run_launcher(PULUMI_PARALLEL="3"))["PULUMI_PARALLEL"] == "3"


def test_source_build_uses_separate_home_and_user_credentials(build_directory, run_launcher):
    variables = parse_variables(run_launcher(HOME="/home/user"))
    assert (variables["PULUMI_HOME"], variables["PULUMI_CREDENTIALS_PATH"]) == (
        f"{build_directory}/home",
        "/home/user/.pulumi",
    )


def test_custom_pulumi_home_is_preserved_and_plugin_is_on_path(build_directory, run_launcher):
    variables = parse_variables(run_launcher(PULUMI_HOME="/elsewhere"))
    assert variables["PULUMI_HOME"] == "/elsewhere"
    assert str((build_directory / pulumi_build.PLUGIN_PATH).parent) in variables["PATH"].split(os.pathsep)


@pytest.fixture
def install_fake_go(tmp_path, monkeypatch):
    def install(build_script):
        go_script = f"""case $3 in
            env) echo "$FAKE_GO_VERSION" ;;
            list) printf 'a\\nb\\n' ;;
            build) {build_script} ;;
        esac"""
        for name, script in {"go": go_script, "micromamba": ""}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), os.defpath]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return install


def test_source_build_is_keyed_by_go_version(install_fake_go, monkeypatch):
    install_fake_go("true")
    directories = []
    for go_version in ("go1.27.0", "go1.27.0", "go1.27.1"):
        monkeypatch.setenv("FAKE_GO_VERSION", go_version)
        directories.append(pulumi_build.ensure_build())
    assert directories[0] == directories[1] != directories[2]


def test_failed_source_build_reports_compiler_output(install_fake_go):
    install_fake_go("echo 'no space left on device' >&2; exit 1")
    with pytest.raises(OsclusterError, match=r"`go build` failed in .*cli\.\s+no space left on device"):
        pulumi_build.ensure_build()


def test_build_status_counts_downloads_and_then_distinct_packages(tmp_path):
    options = {"package": ".", "version_assignment": "", "output_path": tmp_path, "log_directory": tmp_path}
    builds = [pulumi_build.GoBuild(module=module, **options) for module in ("cli", "plugin")]
    (tmp_path / "cli.log").write_text("go: downloading x v1\na\n")
    (tmp_path / "cli.packages").write_text("a\nb\n")
    assert "1 downloaded" in pulumi_build.format_status(builds)
    (tmp_path / "plugin.packages").write_text("a\nc\n")
    assert "1 of 3 Go packages" in pulumi_build.format_status(builds)
