from xml.etree import ElementTree

from benchmarks.plot import render_plot
from benchmarks.report import render_report
from benchmarks.results import Case, Recorder, Results
from tests.support.benchmark_results import create_measurement, create_results_at_limits


def test_report_puts_each_value_in_its_column():
    build = create_measurement("oscluster", "build", 100, 150, peak_memory_bytes=612_400_000)
    build.api_call_count, build.internal_call_count = 5400, 2100
    build.state_bytes, build.state_resource_count = 2_000_000, 520
    build.cpu_seconds = {"main process": 31.2, "child processes": 12, "heat": 0.4, "nova": 60, "neutron": 139}
    lines = render_report(create_results_at_limits(build)).splitlines()
    assert "|  | Nodes | Wall time | Neutron | Nova | Heat | Main process | Child processes |" in lines
    assert "| oscluster | 100 | 150 | 139 | 60 | 0 | 31 | 12 |" in lines
    columns = (
        "Build, 30 | Build, 100 | Preview, 100 | Add one node, 100 | Remove one node, 100 | Destroy, 100 | Roll, 31"
    )
    assert f"|  | {columns} | Adopt, 100 |" in lines
    assert "| Heat | 80.0 | 300 | 15.0 | 107 | 50.0 | 160 | 540 |  |" in lines
    assert "| oscluster | 0 (+0) | 5,400 (+2,100) | 0 (+0) | 0 (+0) | 0 (+0) | 0 (+0) | 0 (+0) | 0 (+0) |" in lines
    assert "| oscluster | 0 | 612 | 0 | 0 | 0 | 0 | 0 | 0 |" in lines
    assert "| 100 | 2,000,000 | 20,000 | 520 | 5.2 |" in lines
    assert "| `show` | many pools | 0.25 | 0.50 | 5.0 |" in lines
    assert "| Build 100 / Heat | 0.5 | 0.5 | 150.00 s, 300.00 s (heat) | met |" in lines


def test_failure_is_reported_as_literal_text_without_duration():
    results = create_results_at_limits(create_measurement("heat", "build", 100, 900, error="stopped\n# <b>late</b>"))
    lines = render_report(results).splitlines()
    assert "| Heat | 80.0 | failed | 15.0 | 107 | 50.0 | 160 | 540 |  |" in lines
    assert "| Build 100 / Heat | 0.5 |  |  | not measured |" in lines
    assert lines[-1] == "    heat, build, 100 nodes: stopped # <b>late</b>"
    assert "900 s" not in render_plot(results)


def test_results_file_reproduces_report_after_each_measurement(tmp_path):
    recorder = Recorder(results=Results(hardware="two cores", boot_seconds=30), path=tmp_path / "results.json")
    for measurement in create_results_at_limits().measurements[::6]:
        recorder.add_measurement(measurement)
        assert render_report(Results.read_file(recorder.path)) == render_report(recorder.results)


def test_exception_is_recorded_and_suppressed(tmp_path):
    recorder = Recorder(results=Results(hardware="two cores", boot_seconds=30), path=tmp_path / "results.json")
    with recorder.record_exception(Case("heat", "build", 100)):
        raise OSError("no space")
    assert Results.read_file(recorder.path).failures == [
        create_measurement("heat", "build", 100, error="OSError: no space")
    ]


def test_bar_widths_are_proportional_to_durations_at_largest_size():
    _background, *bars = ElementTree.fromstring(render_plot(create_results_at_limits())).findall("{*}rect")
    floor, heat, tofu, tofu_tuned, oscluster = (int(bar.get("width")) for bar in bars[:5])
    assert len(bars) == 14
    assert [round(450 * width / tofu, -1) for width in (floor, heat, tofu_tuned, oscluster)] == [100, 300, 200, 150]


def test_plot_ignores_size_without_peer_measurement():
    assert render_plot(create_results_at_limits(create_measurement("oscluster", "build", 250, 500))) == render_plot(
        create_results_at_limits()
    )
