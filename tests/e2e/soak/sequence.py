"""A random sequence of actions."""

from tests.e2e.soak.actions import WEIGHTED_ACTIONS, run_action
from tests.e2e.soak.day_two_actions import DAY_TWO_ACTIONS

_ACTIONS = WEIGHTED_ACTIONS + DAY_TWO_ACTIONS


def run_sequence(soak, steps):
    """Build the cluster, then run `steps` actions in shuffled order. The build does not count as a step."""
    soak.build()
    action_queue = []
    while len(soak.steps) <= steps:
        action_queue = action_queue or soak.random.sample(_ACTIONS, len(_ACTIONS))
        run_action(soak, action_queue.pop())
