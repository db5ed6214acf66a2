"""Measurements, and the JSON file that stores them. The file is the only input of a report."""

import json
import os
import platform
import re
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

DIRECT_API, HEAT, TOFU, TOFU_TUNED, OSCLUSTER = "floor", "heat", "tofu", "tofu-tuned", "oscluster"
RUNNER_TITLES = {
    DIRECT_API: "Direct API calls (baseline)",
    HEAT: "Heat",
    TOFU: "OpenTofu, defaults",
    TOFU_TUNED: "OpenTofu, parallelism 256",
    OSCLUSTER: "oscluster",
}
COMPARED_ACTIONS = ("build", "preview", "add one node", "remove one node", "destroy", "roll", "adopt")
BUILD, PREVIEW, ADD_NODE, REMOVE_NODE, DESTROY, ROLL, ADOPT = COMPARED_ACTIONS
MEDIAN_RUN_COUNT = 3
FEW_POOLS, MANY_POOLS = LAYOUTS = ("few pools", "many pools")
DEPLOYED_CLUSTER, NEW_CLUSTER = "deployed cluster", "new cluster"
MAIN_PROCESS, CHILD_PROCESSES = "main process", "child processes"
PROFILED_SERVICES = ("neutron", "nova", "heat")


class Case(NamedTuple):
    """The key of a measurement."""

    subject: str
    """A runner, a layout, `DEPLOYED_CLUSTER` or `NEW_CLUSTER`."""
    action: str
    node_count: int

    def __str__(self) -> str:
        return f"{self.subject}, {self.action}, {self.node_count} nodes"


@dataclass(kw_only=True)
class Measurement:
    case: Case
    seconds: float = 0
    peak_memory_bytes: int = 0
    api_call_count: int = 0
    """Requests from the runner to the cloud."""
    internal_call_count: int = 0
    """Requests between services, which include all of Heat's resource operations."""
    program_call_count: int = 0
    """The part of `api_call_count` that is not from the provider, excluding requests for subsequent pages."""
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    """By `MAIN_PROCESS`, `CHILD_PROCESSES` and each of `PROFILED_SERVICES`."""
    state_bytes: int = 0
    state_resource_count: int = 0
    sdk_imports: list[str] | None = None
    """The Pulumi and openstacksdk packages that the command imported; None if imports were not traced."""
    error: str = ""


@dataclass(kw_only=True)
class Results:
    hardware: str
    boot_seconds: float
    measurements: list[Measurement] = field(default_factory=list)

    @classmethod
    def read_file(cls, path: Path) -> Results:
        content = json.loads(path.read_bytes())
        measurements = [Measurement(**entry | {"case": Case(*entry["case"])}) for entry in content["measurements"]]
        return cls(hardware=content["hardware"], boot_seconds=content["boot_seconds"], measurements=measurements)

    @property
    def latest(self) -> dict[Case, Measurement]:
        """The median of each case's last three runs if they all succeeded, else its last run."""
        runs_by_case = defaultdict(list)
        for measurement in self.measurements:
            runs_by_case[measurement.case].append(measurement)
        return {case: _select_run(runs[-MEDIAN_RUN_COUNT:]) for case, runs in runs_by_case.items()}

    @property
    def failures(self) -> list[Measurement]:
        return [measurement for measurement in self.latest.values() if measurement.error]

    @property
    def successes(self) -> dict[Case, Measurement]:
        return {case: measurement for case, measurement in self.latest.items() if not measurement.error}

    def find_success(self, subject: str, action: str, node_count: int) -> Measurement | None:
        return self.successes.get(Case(subject, action, node_count))


def _select_run(runs: list[Measurement]) -> Measurement:
    if len(runs) < MEDIAN_RUN_COUNT or any(run.error for run in runs):
        return runs[-1]
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


@dataclass(frozen=True, kw_only=True)
class Recorder:
    results: Results
    path: Path

    def add_measurement(self, measurement: Measurement) -> None:
        """Append `measurement` to the results, and replace the file atomically."""
        self.results.measurements.append(measurement)
        temporary_path = self.path.with_name(f".{self.path.name}.new")
        temporary_path.write_text(json.dumps(asdict(self.results), indent=1) + "\n")
        temporary_path.replace(self.path)
        outcome = f"FAILED: {measurement.error}" if measurement.error else f"{measurement.seconds:.2f} s"
        print(f"{measurement.case}: {outcome}", file=sys.stderr)

    @contextmanager
    def record_exception(self, case: Case) -> Iterator[None]:
        """Suppress an exception in the block, and record it as a failed measurement of `case`."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.add_measurement(Measurement(case=case, error=f"{type(error).__name__}: {error}"))

    def prepare_log_path(self, case: Case) -> Path:
        """Return the path for the command output of `case`, creating its directory."""
        directory = self.path.with_suffix(".logs")
        directory.mkdir(exist_ok=True)
        return directory / (re.sub(r"\W+", "-", " ".join(map(str, case))) + ".log")


def describe_hardware() -> str:
    model_match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.process_cpu_count()} cores of {model_match[1] if model_match else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB of memory, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
