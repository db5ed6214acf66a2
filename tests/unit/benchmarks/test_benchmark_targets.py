import pytest

from benchmarks.results import Results
from benchmarks.targets import evaluate_targets
from tests.support.benchmark_results import create_measurement, create_results_at_limits


def filter_targets(results, is_met):
    return [target for target in evaluate_targets(results) if target.is_met is is_met]


def test_target_is_met_at_its_limit():
    targets = list(evaluate_targets(create_results_at_limits()))
    assert len(targets) == 28
    assert [(target.value, target.is_met) for target in targets] == [(target.limit, True) for target in targets]


@pytest.mark.parametrize(
    ("override", "expected_name", "value"),
    [
        (create_measurement("tofu-tuned", "build", 30, 66), "Overhead of build, 30", 10 / 16),
        (create_measurement("heat", "build", 100, 250), "Heat", 0.6),
        (create_measurement("tofu", "build", 100, 180), "Overhead of build, 100", 50 / 80),
        (create_measurement("heat", "preview", 100, 10), "Preview 100", 0.6),
        (create_measurement("deployed cluster", "drift", 100, 4), "`drift`", 4 / 16),
        (create_measurement("deployed cluster", "status", 100, 4), "`status`", 4 / 16),
        (create_measurement("heat", "add one node", 100, 50), "add one", (45 - 30) / (50 - 30)),
        (create_measurement("oscluster", "remove one node", 100, 17), "remove one", 15 / 20),
        (create_measurement("tofu", "adopt", 100, 25), "Adopt 100", 20 / 25),
        (create_measurement("floor", "destroy", 100, 40), "destroy", 50 / 80),
        (create_measurement("tofu-tuned", "roll", 31, 465), "roll", 100 / 125),
        (create_measurement("oscluster", "preview", 4, 2, program_call_count=21), "API calls", 21),
        (create_measurement("many pools", "show", 4, 0.2), "`show`, many pools: 1,000", 2.5),
        (create_measurement("few pools", "diff", 10_000, 6), "`diff`, few pools: 10,000", 12),
        (create_measurement("few pools", "diff", 4, 0.25, sdk_imports=["pulumi"]), "Imports", 1),
        (create_measurement("new cluster", "preview", 100, 2), "1,000 new nodes / 100", 18),
        (create_measurement("new cluster", "preview", 1000, 36, peak_memory_bytes=1_200_000_000), "memory", 1.2),
    ],
)
def test_regression_misses_only_its_target(override, expected_name, value):
    [target] = filter_targets(create_results_at_limits(override), False)
    assert expected_name in target.name
    assert target.value == pytest.approx(value)


@pytest.mark.parametrize(
    ("failed_case", "expected_name"),
    [
        (("floor", "roll", 31), "roll"),
        (("oscluster", "destroy", 100), "destroy"),
        (("tofu-tuned", "preview", 100), "Preview 100"),
        (("heat", "add one node", 100), "add one"),
    ],
)
def test_failed_measurement_leaves_target_unmeasured_at_any_duration(failed_case, expected_name):
    for seconds in (1, 900):
        [target] = filter_targets(
            create_results_at_limits(create_measurement(*failed_case, seconds, error="exit status 1")), None
        )
        assert expected_name in target.name


def test_preview_target_does_not_require_default_opentofu():
    assert (
        filter_targets(create_results_at_limits(create_measurement("tofu", "preview", 100, error="stopped")), None)
        == []
    )


def test_peer_duration_within_the_floor_leaves_target_unmeasured():
    [target] = filter_targets(create_results_at_limits(create_measurement("tofu", "add one node", 100, 30)), None)
    assert "add one" in target.name


def test_small_run_leaves_all_targets_unmeasured():
    measurements = [
        create_measurement("oscluster", "preview", 4, 2),
        create_measurement("few pools", "show", 4, 1, sdk_imports=[]),
    ]
    assert {
        target.is_met
        for target in evaluate_targets(Results(hardware="two cores", boot_seconds=1, measurements=measurements))
    } == {None}


def test_three_runs_give_their_median():
    runs = [create_measurement("oscluster", "roll", 31, seconds) for seconds in (490, 900, 440)]
    [target] = filter_targets(create_results_at_limits(*runs), False)
    assert target.value == (490 - 340) / (540 - 340)
