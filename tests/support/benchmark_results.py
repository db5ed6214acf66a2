"""Synthetic results in which the value of every target equals its limit."""

from benchmarks.results import LAYOUTS, Case, Measurement, Results

COMPARISON_SECONDS = {
    ("build", 30): {"floor": 50, "heat": 80, "tofu-tuned": 70, "oscluster": 60},
    ("build", 100): {"floor": 100, "heat": 300, "tofu": 450, "tofu-tuned": 200, "oscluster": 150},
    ("preview", 100): {"heat": 15, "tofu": 18, "tofu-tuned": 16, "oscluster": 6},
    ("add one node", 100): {"floor": 30, "heat": 107, "tofu": 62, "tofu-tuned": 60, "oscluster": 45},
    ("remove one node", 100): {"floor": 2, "heat": 50, "tofu-tuned": 22, "oscluster": 12},
    ("destroy", 100): {"floor": 60, "heat": 160, "tofu-tuned": 120, "oscluster": 90},
    ("adopt", 100): {"tofu": 50, "tofu-tuned": 40, "oscluster": 20},
    ("roll", 31): {"floor": 340, "heat": 540, "tofu-tuned": 600, "oscluster": 440},
}


def create_measurement(subject, action, node_count, seconds=0, **fields):
    return Measurement(case=Case(subject, action, node_count), seconds=seconds, **fields)


def create_results_at_limits(*overrides):
    comparison = [
        create_measurement(runner, action, node_count, seconds, program_call_count=20 if runner == "oscluster" else 99)
        for (action, node_count), seconds_by_runner in COMPARISON_SECONDS.items()
        for runner, seconds in seconds_by_runner.items()
    ]
    offline = [
        create_measurement(layout, command, node_count, seconds, sdk_imports=[] if node_count == 4 else None)
        for layout in LAYOUTS
        for command in ("validate", "show", "diff")
        for node_count, seconds in ((4, 0.25), (1000, 0.5), (10_000, 5))
    ]
    new_cluster = [
        create_measurement("new cluster", "preview", 100, 3),
        create_measurement("new cluster", "preview", 1000, 36, peak_memory_bytes=10**9),
    ]
    commands = [create_measurement("deployed cluster", command, 100, 3.2) for command in ("drift", "status")]
    return Results(
        hardware="two cores", boot_seconds=30, measurements=[*comparison, *offline, *new_cluster, *commands, *overrides]
    )
