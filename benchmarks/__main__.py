"""Compare oscluster with Heat, OpenTofu and direct API calls on the sandbox, time its commands, and print a report.

    make bench
    make bench ARGS='--parts race --sizes 30 --runners floor oscluster'
    make bench ARGS='--parts --results build/benchmark-20270104-120000.json --plot docs/benchmark.svg'

The parts `race`, `roll` and `adopt` compare the tools, and the runner `floor` is the baseline of direct API calls. In
the first two, each runner gets a new sandbox. If a measurement fails, the failure is recorded, the run continues, and
the exit status is 1.
"""

import argparse
import shutil
import sys
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from tools import CHECKOUT
from tools.processes import install_signal_handlers

from . import adoption, offline, online, tofu_provider
from .plot import render_plot
from .report import render_report
from .results import COMPARED_ACTIONS, DESTROY, RUNNER_TITLES, TOFU, TOFU_TUNED, Recorder, Results, describe_hardware
from .timer import CommandTimer

OFFLINE, ONLINE, COMPARISON, ROLL_COMPARISON, ADOPTION = PARTS = ("offline", "online", "race", "roll", "adopt")
DEFAULT_BOOT_SECONDS = 30
CLUSTER_ACTIONS = COMPARED_ACTIONS[: COMPARED_ACTIONS.index(DESTROY) + 1]


class Options(argparse.Namespace):
    parts: Sequence[str]
    runners: list[str]
    sizes: list[int]
    offline_sizes: list[int]
    new_sizes: list[int]
    roll_sizes: list[int]
    adopt_sizes: list[int]
    last_action: str
    rounds: int
    boot_seconds: float | None
    timeout_seconds: float
    results: Path
    plot: Path | None


def parse_node_count(raw_value: str) -> int:
    if (node_count := int(raw_value)) < online.MIN_NODE_COUNT:
        raise argparse.ArgumentTypeError(f"node count {node_count} is below the minimum of {online.MIN_NODE_COUNT}")
    return node_count


def parse_options() -> Options:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--parts", nargs="*", choices=PARTS, default=PARTS, help="default: all; with no value, only print the report"
    )
    parser.add_argument(
        "--runners", nargs="+", choices=RUNNER_TITLES, default=list(RUNNER_TITLES), help="run in order; default: all"
    )
    for option, default, purpose in (
        ("--sizes", [30, 100], "the tool comparison"),
        ("--roll-sizes", [31], "the roll comparison, without the masters"),
        ("--adopt-sizes", [100], "the comparison of `adopt` with OpenTofu's import"),
        ("--offline-sizes", [4, 100, 1000, 10_000], "the offline commands"),
        ("--new-sizes", [100, 1000], "`oscluster preview` of a new cluster"),
    ):
        help_text = f"node counts for {purpose}; default: %(default)s"
        parser.add_argument(option, nargs="+", type=parse_node_count, default=default, metavar="NODES", help=help_text)
    parser.add_argument(
        "--last-action", choices=CLUSTER_ACTIONS, default=DESTROY, help="where `race` ends; default: %(default)s"
    )
    parser.add_argument(
        "--rounds", type=int, default=1, metavar="N", help="repeat the comparisons; from 3, the report has the median"
    )
    parser.add_argument(
        "--boot-seconds", type=float, metavar="N", help=f"default: the value in --results, else {DEFAULT_BOOT_SECONDS}"
    )
    parser.add_argument(
        "--limit-seconds",
        dest="timeout_seconds",
        type=float,
        default=1200,
        metavar="N",
        help="timeout of each command; default: %(default)s",
    )
    parser.add_argument(
        "--results",
        type=Path,
        default=CHECKOUT / "build" / time.strftime("benchmark-%Y%m%d-%H%M%S.json"),
        metavar="FILE",
        help="results file to append to; default: a new file in build/",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="default: the results file with the suffix .svg")
    return parser.parse_args(namespace=Options())


def open_results(options: Options) -> Results:
    if not options.results.exists():
        if not options.parts:
            sys.exit(f"{options.results} does not exist. Pass the file of a previous run to --results.")
        options.results.parent.mkdir(parents=True, exist_ok=True)
        boot_seconds = DEFAULT_BOOT_SECONDS if options.boot_seconds is None else options.boot_seconds
        return Results(hardware=describe_hardware(), boot_seconds=boot_seconds)
    try:
        results = Results.read_file(options.results)
    except OSError, ValueError, KeyError, TypeError:
        sys.exit(f"{options.results} is not a benchmark results file. Pass another file to --results.")
    if options.parts and (
        options.boot_seconds not in (None, results.boot_seconds) or results.hardware != describe_hardware()
    ):
        conditions = f"a boot time of {results.boot_seconds:g} s on {results.hardware}"
        sys.exit(f"{options.results} was measured with {conditions}. Pass a new file to --results.")
    return results


def run_benchmarks(options: Options, timer: CommandTimer) -> None:
    # Check for OpenTofu before measuring, since the measurements that precede it take half an hour.
    has_tofu_runner = {COMPARISON, ROLL_COMPARISON} & {*options.parts} and {TOFU, TOFU_TUNED} & {*options.runners}
    if has_tofu_runner or ADOPTION in options.parts:
        if not (shutil.which("tofu") and shutil.which("go")):
            sys.exit("The OpenTofu runners require `tofu` and `go` on PATH. Install Go, and run: make bench")
        tofu_provider.ensure_mirror()
    if OFFLINE in options.parts:
        offline.measure_commands(timer, sorted(options.offline_sizes))
    if ONLINE in options.parts:
        online.measure_commands(timer, options.new_sizes)
    actions = CLUSTER_ACTIONS[: CLUSTER_ACTIONS.index(options.last_action) + 1]
    for _ in range(options.rounds):
        for node_count, runner in product(options.sizes if COMPARISON in options.parts else (), options.runners):
            online.measure_runner(timer, runner, node_count, actions)
        for node_count, runner in product(
            options.roll_sizes if ROLL_COMPARISON in options.parts else (), options.runners
        ):
            online.measure_roll(timer, runner, node_count)
        for node_count in options.adopt_sizes if ADOPTION in options.parts else ():
            adoption.measure_adoption(timer, options.runners, node_count)


def main() -> None:
    options = parse_options()
    results = open_results(options)
    print(f"Results: {options.results}", file=sys.stderr)
    install_signal_handlers()
    recorder = Recorder(results=results, path=options.results)
    run_benchmarks(options, CommandTimer(recorder=recorder, timeout_seconds=options.timeout_seconds))
    print(render_report(results), end="")
    (options.plot or options.results.with_suffix(".svg")).write_text(render_plot(results))
    sys.exit(bool(results.failures))


main()
