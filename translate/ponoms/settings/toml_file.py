"""Versioned TOML files of settings."""

import re
import tomllib
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel

from ponoms.basics.errors import PonomsError, newer_format
from ponoms.basics.files import write_atomically

FORMAT_VERSION = 1
BACKSLASHES = (
    "Between double quotes, a backslash starts an escape: write paths with / or in single quotes."
)


def read_toml(path: Path) -> dict[str, Any]:
    text = ""
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except (OSError, ValueError) as error:
        cause, hint = getattr(error, "strerror", error), f". {BACKSLASHES}" if "\\" in text else ""
        raise PonomsError(f"{path} cannot be read as TOML: {cause}{hint}") from error
    for key, value in table.items():
        if "\\" in text and isinstance(value, str) and re.search(r"[\b\t\n\f\r]", value):
            raise PonomsError(f"{path}: {key} reads as {value!r}. {BACKSLASHES}")
    version = table.pop("format_version", FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        raise newer_format(path, version, FORMAT_VERSION)
    return {key.replace("-", "_"): value for key, value in table.items()}


def write_toml(path: Path, settings: BaseModel, only_stated: bool = False) -> None:
    table = settings.model_dump(
        mode="json", exclude_none=True, exclude_unset=only_stated, exclude={"out"}
    )
    write_atomically(path, tomli_w.dumps({"format_version": FORMAT_VERSION} | table))
