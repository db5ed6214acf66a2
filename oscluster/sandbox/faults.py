"""Parser for the `--fail-requests` syntax."""

import re
from typing import TypedDict, cast

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox.daemon.layout import SERVICES
from oscluster.sandbox.daemon.settings import RequestFault

REQUIRED_PATTERN = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE|\*) ([/*]\S*) ([45]\d\d)", re.IGNORECASE)
OPTION_PATTERN = re.compile(rf"(times|every)=[1-9][0-9]*|retry-after=[0-9]+|service=({'|'.join(SERVICES)})")
SYNTAX_HINT = f"""\
Write METHOD PATH STATUS, with a status from 400 to 599, such as 'POST /v2.0/ports* 429 times=3'.
Then any of times=N, every=N, retry-after=SECONDS, service={"|".join(SERVICES)}."""


class FaultOptions(TypedDict, total=False):
    """The optional fields of a `RequestFault`."""

    times: int
    every: int
    retry_after: int
    service: str


def parse_fault(text: str) -> RequestFault:
    """Parse `text`, which has the form `METHOD PATH STATUS [OPTION=VALUE...]`."""
    tokens = text.split()
    match = REQUIRED_PATTERN.fullmatch(" ".join(tokens[:3]))
    if not match or not all(map(OPTION_PATTERN.fullmatch, tokens[3:])):
        raise OsclusterError(Diagnostic(f"`{text}` is not a valid request fault.", SYNTAX_HINT))
    options = {
        key.replace("-", "_"): int(value) if value.isdigit() else value
        for key, value in (token.split("=") for token in tokens[3:])
    }
    return RequestFault(match[1].upper(), match[2], int(match[3]), **cast(FaultOptions, options))
