"""Versioned TOML files of settings."""

import tomllib
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel

from ponoms.basics.errors import PonomsError, newer_format
from ponoms.basics.files import write_atomically

FORMAT_VERSION = 1


def read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise PonomsError(f"{path} cannot be read as TOML: {cause}") from error
    version = table.pop("format_version", FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        raise newer_format(path, version, FORMAT_VERSION)
    return {key.replace("-", "_"): value for key, value in table.items()}


def write_toml(path: Path, settings: BaseModel) -> None:
    """Every setting is spelt out, so that a later change of defaults cannot alter a run."""
    table = settings.model_dump(mode="json", exclude_none=True, exclude={"out"})
    write_atomically(path, tomli_w.dumps({"format_version": FORMAT_VERSION} | table))
