import signal


def handle_termination_as_interrupt() -> None:
    """Handle SIGTERM and SIGHUP like Ctrl-C, which kills a running hook and waits for a running Pulumi."""
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, signal.default_int_handler)
