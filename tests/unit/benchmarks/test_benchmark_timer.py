import sys

import pytest

from benchmarks import timer
from benchmarks.results import CHILD_PROCESSES, MAIN_PROCESS, Case, Recorder, Results
from benchmarks.timer import Command, CommandTimer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the timer reads the CPU times of a zombie process")

WORKLOAD = "import time\nbuffer = b'x' * 50_000_000\nwhile time.process_time() < 0.3: pass\ntime.sleep(0.3)"


@pytest.fixture
def measure_script(tmp_path, monkeypatch):
    monkeypatch.setattr(timer, "SAMPLE_INTERVAL_SECONDS", 0.01)

    def measure_script(script, timeout_seconds=60):
        recorder = Recorder(results=Results(hardware="two cores", boot_seconds=30), path=tmp_path / "results.json")
        command = Command(arguments=["sh", "-c", script, sys.executable, WORKLOAD], directory=tmp_path, env={})
        command_timer = CommandTimer(recorder=recorder, timeout_seconds=timeout_seconds)
        return command_timer.measure_command(Case("sh", "build", 4), command)

    return measure_script


def test_usage_includes_child_that_exits_before_main_process(measure_script):
    measurement = measure_script('"$0" -c "$1"; sleep 0.05')
    assert measurement.cpu_seconds[MAIN_PROCESS] < 0.2 < measurement.cpu_seconds[CHILD_PROCESSES]
    assert measurement.peak_memory_bytes > 50_000_000


def test_main_process_cpu_time_is_not_attributed_to_children(measure_script):
    measurement = measure_script('exec "$0" -c "$1"')
    assert measurement.cpu_seconds[CHILD_PROCESSES] == 0
    assert measurement.cpu_seconds[MAIN_PROCESS] > 0.2


def test_command_is_killed_after_timeout(measure_script):
    assert measure_script("sleep 600", timeout_seconds=0.05).error == "timed out after 0.05 s"


def test_failed_command_reports_exit_status_and_output(measure_script):
    assert measure_script("echo no quota; exit 3").error == "exit status 3: no quota"
