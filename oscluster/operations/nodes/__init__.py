"""The state machine that takes nodes out of service and back, with its hooks, checkpoints and lock."""
