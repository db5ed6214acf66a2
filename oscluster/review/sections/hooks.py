"""Review the hooks that `pulumi up` will run. Their commands are omitted, since they may contain secrets."""

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.hooks import plan_hook_runs
from oscluster.review.review import Finding, group_names


def review_hooks(plan: Plan) -> list[Finding]:
    hook_runs = plan_hook_runs(plan)
    return [
        Finding(" ", f"{', '.join(f'`{hook}`' for hook in hooks)} will run for {format_node_ranges(names)}")
        for hooks, names in group_names(hook_runs, hook_runs.__getitem__).items()
    ]
