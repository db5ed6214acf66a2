"""Measurement of a command's wall time, and of the peak memory and CPU time of its process tree."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from .results import CHILD_PROCESSES, MAIN_PROCESS, Case, Measurement, Recorder

SAMPLE_INTERVAL_SECONDS = 0.25
SETUP_TIMEOUT_SECONDS = 300


@dataclass(frozen=True, kw_only=True)
class Command:
    arguments: Sequence[str]
    directory: Path
    env: Mapping[str, str]

    def run_untimed(self) -> None:
        process = subprocess.run(
            self.arguments,
            cwd=self.directory,
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=SETUP_TIMEOUT_SECONDS,
        )
        if process.returncode:
            output = _truncate_output(process.stdout + process.stderr)
            raise RuntimeError(f"`{' '.join(self.arguments)}` failed: {output}")


@dataclass(frozen=True, kw_only=True)
class CommandTimer:
    recorder: Recorder
    timeout_seconds: float

    def measure_command(self, case: Case, command: Command) -> Measurement:
        """Run `command` and return its measurement, which the caller completes and records."""
        measurement, log_path = Measurement(case=case), self.recorder.prepare_log_path(case)
        start_time = time.monotonic()
        with log_path.open("w") as log_file:
            process = psutil.Popen(
                list(command.arguments),
                cwd=command.directory,
                env=command.env,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
            )
        # A blocking waitid returns at the exit, without polling. WNOWAIT keeps the CPU times readable.
        executor = ThreadPoolExecutor(1)
        exit_future = executor.submit(os.waitid, os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        cpu_seconds_by_pid: dict[int, float] = {}
        try:
            while not wait([exit_future], SAMPLE_INTERVAL_SECONDS).done:
                memory_bytes = 0
                for member in _list_process_tree(process):
                    with suppress(psutil.NoSuchProcess):
                        memory_bytes += member.memory_info().rss
                        cpu_seconds_by_pid[member.pid] = get_cpu_seconds(member)
                measurement.peak_memory_bytes = max(measurement.peak_memory_bytes, memory_bytes)
                if time.monotonic() - start_time > self.timeout_seconds:
                    measurement.error = f"timed out after {self.timeout_seconds:g} s"
                    break
            measurement.seconds = time.monotonic() - start_time
            measurement.cpu_seconds = {
                MAIN_PROCESS: get_cpu_seconds(process),
                CHILD_PROCESSES: sum(seconds for pid, seconds in cpu_seconds_by_pid.items() if pid != process.pid),
            }
        finally:
            # Kill each process individually, since Pulumi starts its plugins in separate process groups.
            for member in () if exit_future.done() else _list_process_tree(process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            executor.shutdown()
        if (exit_status := process.wait()) and not measurement.error:
            measurement.error = f"exit status {exit_status}: {_truncate_output(log_path.read_text(errors='replace'))}"
        return measurement


def get_cpu_seconds(process: psutil.Process) -> float:
    cpu_times = process.cpu_times()
    return cpu_times.user + cpu_times.system


def _list_process_tree(root: psutil.Process) -> list[psutil.Process]:
    return [root, *root.children(recursive=True)]


def _truncate_output(output: str) -> str:
    return " ".join(output.split())[-400:]
