"""The tool comparison as an SVG bar chart, with a separate scale for each action."""

from .report import format_seconds, get_build_sizes
from .results import ADD_NODE, BUILD, OSCLUSTER, PREVIEW, RUNNER_TITLES, Results

WIDTH, LABEL_WIDTH, MAX_BAR_WIDTH, ROW_HEIGHT, MARGIN = 640, 200, 370, 20, 12
ACTION_TITLES = {
    BUILD: "Build {node_count} nodes, with a boot time of {boot_seconds:g} s",
    PREVIEW: "Preview {node_count} nodes with no change",
    ADD_NODE: "Add one node to {node_count}",
}


def render_plot(results: Results) -> str:
    """Plot the largest size that a peer built, or the largest size if no peer was measured."""
    peer_sizes = {case.node_count for case in results.successes if case.action == BUILD and case.subject != OSCLUSTER}
    node_count = max(peer_sizes or get_build_sizes(results), default=0)
    elements, y = [], 0
    for action, title in ACTION_TITLES.items():
        measurements = list(filter(None, (results.find_success(name, action, node_count) for name in RUNNER_TITLES)))
        if not measurements:
            continue
        y += ROW_HEIGHT + MARGIN
        heading = title.format(node_count=node_count, boot_seconds=results.boot_seconds)
        elements.append(f'<text x="{MARGIN}" y="{y}" font-weight="bold">{heading}</text>')
        max_seconds = max(measurement.seconds for measurement in measurements)
        for measurement in measurements:
            y += ROW_HEIGHT
            runner, bar_width = measurement.case.subject, round(MAX_BAR_WIDTH * measurement.seconds / max_seconds)
            color = "#0969da" if runner == OSCLUSTER else "#afb8c1"
            elements += [
                f'<text x="{LABEL_WIDTH - 8}" y="{y}" text-anchor="end">{RUNNER_TITLES[runner]}</text>',
                f'<rect x="{LABEL_WIDTH}" y="{y - 12}" width="{bar_width}" height="15" fill="{color}"/>',
                f'<text x="{LABEL_WIDTH + bar_width + 6}" y="{y}">{format_seconds(measurement)} s</text>',
            ]
    size = f'width="{WIDTH}" height="{y + ROW_HEIGHT}"'
    opening_tag = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening_tag, f'<rect {size} fill="white"/>', *elements, "</svg>\n"])
