"""End the program with an error that it has already logged."""

import os
from typing import NoReturn

import pulumi

# For the language host, this exit code means that the program has already logged its error.
LOGGED_ERROR_EXIT_CODE = 32


def abort_program(message: str) -> NoReturn:
    """Fail the update immediately. The engine completes its running steps, and deletes nothing."""
    pulumi.log.error(message)
    os._exit(LOGGED_ERROR_EXIT_CODE)
