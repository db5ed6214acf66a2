"""The benchmarks that need a cloud: the tool comparison, and the commands that read the state."""

import time
from collections.abc import Collection, Iterable

from . import cluster
from .cloud import BenchmarkCloud, count_api_calls, start_cloud
from .results import (
    ADD_NODE,
    BUILD,
    DEPLOYED_CLUSTER,
    DESTROY,
    DIRECT_API,
    NEW_CLUSTER,
    OSCLUSTER,
    PREVIEW,
    REMOVE_NODE,
    ROLL,
    Case,
    Measurement,
)
from .runners import STACK_NAME, OsclusterRunner, Runner, create_runner
from .timer import Command, CommandTimer

MIN_NODE_COUNT = 4
COMMAND_ARGUMENTS = {
    "status": ["status", STACK_NAME],
    "drift": ["drift", STACK_NAME],
    "roll --dry-run": ["roll", STACK_NAME, "--dry-run"],
    "repair": ["repair", STACK_NAME],
    "export": ["export", "ansible", STACK_NAME],
    "preview": ["preview", STACK_NAME],
}


def measure_runner(timer: CommandTimer, runner_name: str, node_count: int, actions: Collection[str]) -> None:
    """Measure a build of `node_count` nodes on a new sandbox, and then the other `actions`."""
    build_case = Case(runner_name, BUILD, node_count)
    with timer.recorder.record_exception(build_case), start_cloud(timer.recorder.results.boot_seconds) as cloud:
        runner = create_runner(runner_name, cloud)
        if not _measure_action(timer, cloud, runner, build_case):
            return
        if PREVIEW in actions and runner_name != DIRECT_API:
            _measure_action(timer, cloud, runner, Case(runner_name, PREVIEW, node_count))
            if isinstance(runner, OsclusterRunner):
                _measure_state_commands(timer, cloud, runner, node_count)
        for action in (ADD_NODE, REMOVE_NODE, DESTROY):
            if action in actions:
                _measure_action(timer, cloud, runner, Case(runner_name, action, node_count))


def measure_roll(timer: CommandTimer, runner_name: str, worker_count: int) -> None:
    """Measure the replacement of `worker_count` workers, in a cluster that is built without a boot time."""
    case = Case(runner_name, ROLL, worker_count)
    with timer.recorder.record_exception(case), start_cloud(boot_seconds=0) as cloud:
        runner = create_runner(runner_name, cloud)
        runner.prepare_command(BUILD, _get_expected_counts(case)[0]).run_untimed()
        cloud.set_boot_seconds(timer.recorder.results.boot_seconds)
        _measure_action(timer, cloud, runner, case)


def _get_expected_counts(case: Case) -> tuple[int, int]:
    """Return the number of servers after `case`, and how many of them existed before it."""
    count, master_count = case.node_count, len(cluster.ZONES)
    counts = {
        BUILD: (count, 0),
        ADD_NODE: (count + 1, count),
        DESTROY: (0, 0),
        ROLL: (count + master_count, master_count),
    }
    return counts.get(case.action, (count, count))


def measure_commands(timer: CommandTimer, new_cluster_sizes: Iterable[int]) -> None:
    """Measure a preview of each of `new_cluster_sizes`, and the commands on a cluster of `MIN_NODE_COUNT` nodes."""
    preview_case = Case(OSCLUSTER, PREVIEW, MIN_NODE_COUNT)
    with timer.recorder.record_exception(preview_case), start_cloud(boot_seconds=0) as cloud:
        for node_count in new_cluster_sizes:
            with timer.recorder.record_exception(case := Case(NEW_CLUSTER, "preview", node_count)):
                runner = OsclusterRunner(cloud, f"new-{node_count}")
                runner.write_stack_file(cluster.build_stack_file(node_count))
                command = runner.build_command("oscluster", *COMMAND_ARGUMENTS["preview"])
                timer.recorder.add_measurement(measure_with_cloud_usage(timer, cloud, case, command))
        runner = OsclusterRunner(cloud)
        runner.prepare_command(BUILD, MIN_NODE_COUNT).run_untimed()
        _measure_action(timer, cloud, runner, preview_case)
        _measure_state_commands(timer, cloud, runner, MIN_NODE_COUNT)


def _measure_action(timer: CommandTimer, cloud: BenchmarkCloud, runner: Runner, case: Case) -> bool:
    """Measure and record `case`, verify the resulting cluster, and return whether both succeeded."""
    expected_count, kept_count = _get_expected_counts(case)
    with timer.recorder.record_exception(case):
        previous_server_ids = cloud.list_server_ids()
        measurement = measure_with_cloud_usage(timer, cloud, case, runner.prepare_command(case.action, expected_count))
        if not measurement.error and case.action != PREVIEW:
            measurement.error = "; ".join(cloud.verify_cluster(expected_count, previous_server_ids, kept_count))
        if not measurement.error and case.action == BUILD and isinstance(runner, OsclusterRunner):
            measurement.state_bytes, measurement.state_resource_count = runner.get_state_size()
        timer.recorder.add_measurement(measurement)
        return not measurement.error
    return False


def _measure_state_commands(
    timer: CommandTimer, cloud: BenchmarkCloud, runner: OsclusterRunner, node_count: int
) -> None:
    for action, arguments in COMMAND_ARGUMENTS.items():
        with timer.recorder.record_exception(case := Case(DEPLOYED_CLUSTER, action, node_count)):
            # A different image makes every worker stale, so that `roll` has replacements to plan.
            worker_image = cluster.NEXT_IMAGE if "roll" in arguments else cluster.IMAGE
            runner.write_stack_file(cluster.build_stack_file(node_count, worker_image))
            command = runner.build_command("oscluster", *arguments)
            timer.recorder.add_measurement(measure_with_cloud_usage(timer, cloud, case, command))


def measure_with_cloud_usage(timer: CommandTimer, cloud: BenchmarkCloud, case: Case, command: Command) -> Measurement:
    start_time, initial_cpu_seconds = time.time(), cloud.get_service_cpu_seconds()
    measurement = timer.measure_command(case, command)
    for service, cpu_seconds in cloud.get_service_cpu_seconds().items():
        measurement.cpu_seconds[service] = cpu_seconds - initial_cpu_seconds[service]
    count_api_calls(measurement, cloud.list_requests(start_time))
    return measurement
