from typing import Literal

from oscluster.cli import app


def print_completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a shell completion script for the commands and options.

    Example: `source <(oscluster completion bash)`

    Parameters
    ----------
    shell
        The target shell.
    """
    print(app.generate_completion(shell=shell))
