"""The text of a file that a stack file references."""

import re
from typing import Annotated, Self

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

BYTE_ORDER_MARK = "\ufeff"


class FileText(str):
    """The text without a byte-order mark and with LF line endings, so that it is equal in every checkout."""

    __slots__ = ("verbatim",)
    verbatim: str

    def __new__(cls, verbatim: str) -> Self:
        text = super().__new__(cls, re.sub(r"\r\n?", "\n", verbatim.removeprefix(BYTE_ORDER_MARK)))
        text.verbatim = verbatim
        return text


def _preserve_file_text(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    return value if isinstance(value, FileText) else validate(value)


InlineOrFileText = Annotated[str, WrapValidator(_preserve_file_text)]
"""A string field that preserves a `FileText`, which pydantic would convert to `str`."""
