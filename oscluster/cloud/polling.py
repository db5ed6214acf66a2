"""Poll the cloud until an asynchronous operation has ended."""

import time
from collections.abc import Callable


def poll_until[T](
    fetch_value: Callable[[], T], is_final: Callable[[T], object] = bool, *, timeout_seconds: float, poll_seconds: float
) -> T:
    """Return the first value that `is_final` accepts, or the last one after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not is_final(value := fetch_value()) and time.monotonic() < deadline:
        time.sleep(poll_seconds)
    return value
