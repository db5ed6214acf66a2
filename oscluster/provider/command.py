"""Parse the engine's command line. Its protocols tell a plugin neither the command nor options such as `--target`."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

_DESTROY_COMMANDS = frozenset({"destroy", "down", "dn"})
_UPDATE_COMMANDS = frozenset({"up", "update", "watch", "preview", "pre"})
_OTHER_COMMANDS = _UPDATE_COMMANDS | {"refresh", "import"}
_OPTIONS_WITH_FREE_TEXT = frozenset({"-s", "--stack", "-C", "--cwd", "-m", "--message", "--config-file"})
_SHORT_FLAGS = "[dfjry]*"


@dataclass(frozen=True)
class PulumiCommand:
    arguments: Sequence[str]
    environment: Mapping[str, str] = frozendict()
    """Its `PULUMI_OPTION_*` variables are the defaults of the options."""

    @property
    def name(self) -> str | None:
        """The subcommand, or None if it is unknown."""
        arguments = (argument for argument, _ in self._iterate_arguments())
        return next((each for each in arguments if each in _DESTROY_COMMANDS | _OTHER_COMMANDS), None)

    @property
    def is_update(self) -> bool:
        """Whether the command is `up` or its preview. With `--run-program`, `destroy` and `refresh` run a program."""
        return self.name is None or self.name in _UPDATE_COMMANDS

    @property
    def is_destroy(self) -> bool:
        """Whether the command may destroy the stack. An unknown command does, so that the checks run."""
        return self.name not in _OTHER_COMMANDS

    @property
    def has_resource_filter(self) -> bool:
        """Whether the command selects resources, so that a destroy may keep the stack's networks."""
        return bool(self.get_values("target", "t") or self.get_values("exclude", "x"))

    def get_values(self, option: str, short_option: str = "") -> list[str]:
        # A short option can follow other short flags, and be joined to its value.
        pattern = re.compile(
            rf"--{option}(?:=(.*))?" + (rf"|-{_SHORT_FLAGS}{short_option}=?(.*)" if short_option else "")
        )
        values = [
            "".join(match.groups("")) or next_argument
            for argument, next_argument in self._iterate_arguments()
            if (match := pattern.fullmatch(argument))
        ]
        return values or next(csv.reader([self._get_variable(option)]), [])

    def get_flag(self, option: str, short_option: str = "", *, default: bool = False) -> bool:
        names = f"--{option}" + (f"|-{_SHORT_FLAGS}{short_option}{_SHORT_FLAGS}" if short_option else "")
        matches = (re.fullmatch(rf"(?:{names})(?:=(.*))?", argument) for argument, _ in self._iterate_arguments())
        values = [self._get_variable(option) or str(default), *(match[1] or "true" for match in matches if match)]
        return values[-1].lower() in ("1", "t", "true")

    def _iterate_arguments(self) -> Iterator[tuple[str, str]]:
        """Yield each argument with its successor, except free text that could look like a command or an option."""
        for previous, (argument, next_argument) in zip(
            ("", *self.arguments), pairwise([*self.arguments, ""]), strict=False
        ):
            if previous not in _OPTIONS_WITH_FREE_TEXT:
                yield argument, next_argument

    def _get_variable(self, option: str) -> str:
        return self.environment.get(f"PULUMI_OPTION_{option.upper().replace('-', '_')}", "")
