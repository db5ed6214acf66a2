"""The workflows that `init` writes: linted, and their shell steps run against a local repository and the sandbox."""

import json
import os
import re
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
import yaml

from oscluster.commands.init.files import render_project_files
from oscluster.commands.init.writer import write_project
from tests.e2e.harness import CHECKOUT, connect_to_cloud
from tests.support.projects import commit_all, read_code_block, run_git_script, run_shell

STACK_TEMPLATE = (
    "defaults: {image: ubuntu-24.04, flavor: m1.small}\npools: {masters: {count: %d}, workers: {count: %d}}\n"
)
COMMENT_MARKER = "<!-- oscluster review -->"
HAS_LABEL_EXPRESSION = "contains(github.event.pull_request.labels.*.name, 'allow-data-loss')"
DATA_LOSS_STACK = STACK_TEMPLATE.replace("masters: {count: %d}", "masters: {state: absent}") % 1

# Implements the comment step's three API calls on a JSON file. Like gh, it applies the filter to each page.
FAKE_GH_SCRIPT = """\
import json, os, pathlib, subprocess, sys

store = pathlib.Path(os.environ["COMMENTS"])
comments = json.loads(store.read_text())
assert os.environ["GH_TOKEN"] == "token"
match sys.argv[1:]:
    case ["api", "--paginate", "repos/o/r/issues/7/comments", "--jq", query]:
        for page in comments:
            subprocess.run(["jq", "-r", query], input=json.dumps([page]), text=True, check=True)
    case ["api", "--silent", "--method", method, path, "--field", field]:
        body = pathlib.Path(field.removeprefix("body=@")).read_text()
        if (method, path) == ("POST", "repos/o/r/issues/7/comments"):
            comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, "body": body})
        else:
            assert method == "PATCH"
            comments[int(path.removeprefix("repos/o/r/issues/comments/"))]["body"] = body
        store.write_text(json.dumps(comments))
    case other:
        sys.exit(f"unexpected: {other}")
"""


class WorkflowRunner:
    """Runs a workflow's steps by name, with the variables and files that GitHub provides."""

    def __init__(self, repository, temp_directory, env, context=None):
        self.repository, self.temp_directory, self.context = repository, temp_directory, context or {}
        files = {
            name: temp_directory / name
            for name in ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")
        }
        for path in files.values():
            path.touch()
        self.env = {name: value for name, value in env.items() if not name.startswith(("OS_", "PULUMI_BACKEND"))}
        self.env |= {name: str(path) for name, path in files.items()} | {"RUNNER_TEMP": str(temp_directory)}

    def read_file(self, name):
        return (self.temp_directory / name).read_text()

    def run_step(self, name, exit_code=0, directory=None):
        (step,) = [step for step in list_steps(self.repository) if step.get("name") == name]
        variables = load_workflows(self.repository)["review"]["env"] | step.get("env", {})
        step_env = {key: expand_expressions(value, self.context) for key, value in variables.items()}
        exported_env = dict(line.split("=", 1) for line in self.read_file("GITHUB_ENV").splitlines())
        return run_shell(step["run"], directory or self.repository, self.env | exported_env | step_env, exit_code)


def expand_expressions(value, context):
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: context.get(match[1], ""), str(value))


def load_workflows(repository):
    return {path.stem: yaml.safe_load(path.read_text()) for path in repository.glob(".github/workflows/*")}


def list_steps(repository):
    setup = yaml.safe_load((repository / ".github/actions/setup/action.yml").read_text())["runs"]
    jobs = [job for workflow in load_workflows(repository).values() for job in workflow["jobs"].values()]
    return [step for job in (setup, *jobs) for step in job["steps"]]


def create_repository(directory, cloud="sandbox"):
    write_project(directory, render_project_files("mine", cloud, STACK_TEMPLATE % (1, 1), "oscluster"))
    commit_all(directory)
    return directory


@pytest.fixture
def repository(tmp_path):
    return create_repository(tmp_path / "repository")


def test_workflows_pass_actionlint_and_setup_action_passes_shellcheck(repository):
    for root in (repository, CHECKOUT):
        assert run_shell("actionlint .github/workflows/*", root, os.environ) == ""
    for step in list_steps(repository):
        if step.get("shell"):
            run_shell('shellcheck --shell bash - <<< "$SCRIPT"', repository, os.environ | {"SCRIPT": step["run"]})


def test_scripts_contain_no_expressions_and_checkouts_persist_no_credentials(repository):
    assert [step for step in list_steps(repository) if "${{" in step.get("run", "")] == []
    checkouts = [step for step in list_steps(repository) if "checkout" in step.get("uses", "")]
    assert {step["with"]["persist-credentials"] for step in checkouts} == {False}


def test_forks_get_no_secrets_and_job_with_write_permission_runs_no_repository_code(repository):
    workflows = load_workflows(repository)
    triggers = {name: workflow[True] for name, workflow in workflows.items()}  # YAML 1.1 reads `on` as true
    assert (list(triggers["review"]), triggers["up"]) == (["pull_request"], {"push": {"branches": ["main"]}})
    jobs = {
        name: {"permissions": workflow["permissions"]} | job
        for workflow in workflows.values()
        for name, job in workflow["jobs"].items()
    }
    assert {name for name, job in jobs.items() if "secrets." in json.dumps(job)} == {"preview", "up", "drift"}
    assert "&& github.event.pull_request.head.repo.full_name == github.repository" in jobs["preview"]["if"]
    assert [name for name, job in jobs.items() if job["permissions"] != {"contents": "read"}] == ["comment"]
    assert [step["uses"].partition("@")[0] for step in jobs["comment"]["steps"] if "uses" in step] == [
        "actions/download-artifact"
    ]
    assert (workflows["up"]["concurrency"]["cancel-in-progress"], jobs["up"]["strategy"]["max-parallel"]) == (False, 1)


def test_install_step_creates_virtual_environment_from_requirements(repository, tmp_path):
    (repository / "requirements.txt").write_text("pip\n")
    (runner := WorkflowRunner(repository, tmp_path, os.environ)).run_step("Install the requirements")
    assert Path(runner.read_file("GITHUB_PATH").strip(), "pip").samefile(repository / ".venv/bin/pip")


def test_test_step_runs_project_tests(repository, tmp_path):
    assert "1 passed" in WorkflowRunner(repository, tmp_path, os.environ).run_step("Test")


@pytest.mark.parametrize(
    ("masters", "workers", "exit_code", "expected_text"), [(1, 4, 0, "workers-1..3"), (0, 1, 1, "masters-0")]
)
def test_pull_request_is_reviewed_without_credentials(repository, tmp_path, masters, workers, exit_code, expected_text):
    run_git_script("git switch --quiet --create edit", repository)
    (repository / "stacks/dev.yaml").write_text(STACK_TEMPLATE % (masters, workers))
    commit_all(repository)
    merge_script = "git switch --quiet --create merge main && git merge --quiet --no-ff --no-edit edit"
    run_git_script(f"{merge_script} && git clone --quiet --depth 2 {repository.as_uri()} ../checkout", repository)
    (runner := WorkflowRunner(tmp_path / "checkout", tmp_path, os.environ)).run_step("Review the edit", exit_code)
    assert expected_text in runner.read_file("GITHUB_STEP_SUMMARY")

    gitlab = yaml.safe_load(read_code_block("workflows.md", "resource_group"))
    run_shell(gitlab["diff"]["script"], repository, runner.env | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "main"}, exit_code)
    assert expected_text in (repository / "diff.md").read_text()


def test_data_loss_fails_the_diff_job_unless_the_pull_request_has_the_label(repository, tmp_path):
    assert {"labeled", "unlabeled", "synchronize"} <= set(
        load_workflows(repository)["review"][True]["pull_request"]["types"]
    )
    (repository / "stacks/dev.yaml").write_text(DATA_LOSS_STACK)
    commit_all(repository)
    runner = WorkflowRunner(repository, tmp_path, os.environ, {HAS_LABEL_EXPRESSION: "false"})
    runner.run_step("Review the edit", exit_code=3)
    assert re.search("(?s)master nodes lose quorum.*allow-data-loss", runner.read_file("GITHUB_STEP_SUMMARY"))
    runner.context[HAS_LABEL_EXPRESSION] = "true"
    runner.run_step("Review the edit")


def test_review_is_one_comment_updated_in_place(repository, tmp_path):
    foreign_comments = [
        {"id": 0, "user": {"login": "someone"}, "body": f"{COMMENT_MARKER} quoted"},
        {"id": 1, "user": {"login": "github-actions[bot]"}, "body": "another workflow's"},
    ]
    (comments_path := tmp_path / "comments.json").write_text(json.dumps(foreign_comments))
    (tmp_path / "reviews").mkdir()
    (tmp_path / "gh").write_text(f"#!{sys.executable}\n{FAKE_GH_SCRIPT}")
    (tmp_path / "gh").chmod(0o755)
    env = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "COMMENTS": str(comments_path),
        "GITHUB_REPOSITORY": "o/r",
    }
    runner = WorkflowRunner(
        repository, tmp_path, env, {"github.token": "token", "github.event.pull_request.number": "7"}
    )

    def post_comment(result, **reviews):
        runner.context["needs.preview.result"] = result
        for stack, text in reviews.items():
            (tmp_path / f"reviews/{stack}.md").write_text(text)
        runner.run_step("Write or edit the comment", directory=tmp_path)
        *other_comments, review_comment = json.loads(comments_path.read_text())
        assert other_comments == foreign_comments
        return review_comment["body"]

    assert post_comment("failure").startswith(f"{COMMENT_MARKER}\n**A preview failed")
    assert post_comment("success", a="`id` $(id) %s", b="second").startswith(
        f"{COMMENT_MARKER}\n`id` $(id) %s\n\nsecond\n"
    )
    assert "too long for a comment" in post_comment("success", b="x" * 70_000)
    assert "x" * 70_000 in runner.read_file("GITHUB_STEP_SUMMARY")


def test_up_deploys_one_commit_to_every_stack_and_rejects_an_outdated_rerun(repository, tmp_path):
    jobs, context = load_workflows(repository)["up"]["jobs"], {}

    def run_job(job_name, attempt, step_name, exit_code=0):
        """Check out what the job's first step names, run `step_name`, and return the checked-out commit."""
        directory = Path(tempfile.mkdtemp(dir=tmp_path))
        options = jobs[job_name]["steps"][0]["with"]
        ref = expand_expressions(options["ref"], context)
        run_git_script(f"git clone --quiet {repository} checkout && git -C checkout checkout --quiet {ref}", directory)
        if options.get("fetch-depth") != 0 and ref != "main":
            run_git_script("git -C checkout remote remove origin", directory)
        runner = WorkflowRunner(
            directory / "checkout", directory, os.environ | {"GITHUB_RUN_ATTEMPT": str(attempt)}, context
        )
        runner.run_step(step_name, exit_code)
        lines = (line.split("=", 1) for line in runner.read_file("GITHUB_OUTPUT").splitlines())
        step_outputs = {f"steps.main.outputs.{key}": value for key, value in lines}
        for key, expression in jobs[job_name].get("outputs", {}).items():
            context[f"needs.{job_name}.outputs.{key}"] = expand_expressions(expression, step_outputs)
        return run_git_script("git rev-parse HEAD", directory / "checkout")

    def merge_commit(worker_count):
        (repository / "stacks/dev.yaml").write_text(STACK_TEMPLATE % (1, worker_count))
        commit_all(repository)
        return run_git_script("git rev-parse HEAD", repository)

    check_step = "Reject an outdated rerun"
    staging_sha = run_job("resolve", 1, "Resolve main")
    assert run_job("up", 1, check_step) == run_job("up", 2, check_step) == staging_sha
    merged_sha = merge_commit(2)
    assert run_job("up", 1, check_step) == staging_sha
    run_job("up", 2, check_step, exit_code=1)

    assert run_job("resolve", 3, "Resolve main") == merged_sha
    merge_commit(3)
    assert run_job("up", 3, check_step) == merged_sha


def test_gitlab_up_job_rejects_an_outdated_commit(repository, tmp_path):
    check_command, _ = yaml.safe_load(read_code_block("workflows.md", "resource_group"))[".up"]["script"]
    run_git_script(f"git clone --quiet {repository} checkout", tmp_path)
    env = os.environ | {
        "CI_DEFAULT_BRANCH": "main",
        "CI_COMMIT_SHA": run_git_script("git rev-parse HEAD", repository).strip(),
    }
    run_shell(check_command, tmp_path / "checkout", env)
    (repository / "stacks/dev.yaml").write_text(STACK_TEMPLATE % (1, 2))
    commit_all(repository)
    assert "no longer the newest commit" in run_shell(check_command, tmp_path / "checkout", env, 1)


def test_preview_is_skipped_and_up_fails_without_credentials(repository, tmp_path):
    runner = WorkflowRunner(repository, tmp_path, os.environ, {"matrix.stack": "dev"})
    runner.run_step("Preview")
    assert "dev was not previewed" in runner.read_file("dev.md")
    assert "has no secret CLOUDS_YAML" in runner.run_step("Up", exit_code=1)


def test_pull_request_is_previewed_and_merge_is_deployed_with_credentials(sandbox, tmp_path):
    project = sandbox.add_project(f"ci-{uuid.uuid4().hex[:8]}")
    repository = create_repository(tmp_path / "repository", project.cloud)
    (repository / ".venv").symlink_to(sys.prefix)
    env = sandbox.environ(project.cloud) | {"PULUMI_BACKEND_URL": tmp_path.as_uri()}
    run_shell("pulumi stack init dev --non-interactive", repository, env)
    context = {f"secrets.{name}": value for name, value in env.items()}
    context["inputs.clouds-yaml"] = Path(env["OS_CLIENT_CONFIG_FILE"]).read_text()
    runner, cloud = WorkflowRunner(repository, tmp_path, env, context), connect_to_cloud(sandbox, project.cloud)
    runner.run_step("Write clouds.yaml")
    assert (tmp_path / "clouds.yaml").stat().st_mode & 0o777 == 0o600

    context["matrix.stack"] = "missing"
    runner.run_step("Preview", exit_code=1)
    assert "missing" in runner.read_file("missing.md")

    context["matrix.stack"] = "dev"
    runner.run_step("Preview")
    assert "workers-0" in runner.read_file("dev.md")
    assert list(cloud.compute.servers()) == []
    runner.run_step("Up")
    assert {server.name for server in cloud.compute.servers()} == {"dev-masters-0", "dev-workers-0"}

    (repository / "stacks/dev.yaml").write_text(DATA_LOSS_STACK)
    runner.run_step("Preview", exit_code=3)
    assert re.search("(?s)master nodes lose quorum.*allow-data-loss", runner.read_file("dev.md"))
