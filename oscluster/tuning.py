"""Performance settings for Pulumi. Every subprocess and generated file sets them, unless the user already has."""

import atexit
import gc

# A booting server counts against the engine's parallelism, which defaults to only 4 operations per core.
PARALLEL = 256
# The engine and the provider allocate mostly short-lived objects, so less frequent collection costs little memory.
GOGC = 400

# Without PULUMI_PARALLEL_DIFF, the engine waits while the provider compares each resource with its state.
CONCURRENCY = {"PULUMI_PARALLEL": str(PARALLEL), "PULUMI_PARALLEL_DIFF": "true"}
PULUMI_TUNING = {**CONCURRENCY, "GOGC": str(GOGC)}


def reduce_gc_frequency() -> None:
    """Raise the garbage collection threshold, and skip the collection at exit."""
    gc.set_threshold(200_000)
    # Otherwise the interpreter traverses and frees the entire heap at exit.
    atexit.register(gc.freeze)


def get_client_timeout_minutes(magnum_timeout_minutes: int | None) -> int:
    """Return how long to wait for an operation. Magnum's timeout must expire first, because it reports a reason."""
    return (magnum_timeout_minutes or 60) + 5
