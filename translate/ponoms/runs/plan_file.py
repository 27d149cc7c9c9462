"""A run's plan as a record: plan.json, and the table that a user sees."""

import json
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path
from shutil import get_terminal_size
from typing import NamedTuple

import torch
from pydantic import BaseModel, ConfigDict

from ponoms.basics.errors import PonomsError, as_flag, newer_format
from ponoms.basics.files import write_atomically
from ponoms.basics.text_table import text_table, wrapped
from ponoms.data.dataset import Dataset, Treatment

FORMAT_VERSION = 1
NAME_AND_FLAG_WIDTH = 36


class Row(NamedTuple):
    name: str
    value: str
    evidence: str
    flag: str | None = None  # the setting that overrides it


class Plan(BaseModel):
    """What was decided for a run, and why. Its settings stand in config.toml."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    versions: dict[str, str] = {}
    machine: str = ""
    images: dict[str, int] = {}
    decisions: list[Row]
    treatment: Treatment

    @staticmethod
    def of(decisions: list[Row], data: Dataset, device: torch.device) -> "Plan":
        card = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
        splits = {"training": data.train, "held_out": data.held_out}
        return Plan(
            versions={"ponoms": version("pono-ms"), "torch": str(torch.__version__)},
            machine=f"{card}; {platform.system()} on {platform.machine()}, {os.cpu_count()} cores",
            images={
                f"{name}_{role}s": len(samples)
                for name, split in splits.items()
                for role, samples in (("input", split.a), ("target", split.b))
            },
            decisions=decisions,
            treatment=data.treatment,
        )

    @staticmethod
    def read(path: Path) -> "Plan":
        try:
            facts = json.loads(path.read_bytes())
            if facts["format_version"] > FORMAT_VERSION:
                raise newer_format(path, facts["format_version"], FORMAT_VERSION)
            return Plan.model_validate(facts)
        except (ValueError, LookupError, TypeError) as error:
            raise PonomsError(f"{path} is damaged. Restore it, or delete it.") from error

    def write(self, path: Path) -> None:
        facts = self.model_dump(mode="json") | {"decisions": [x._asdict() for x in self.decisions]}
        write_atomically(path, json.dumps(facts, indent=1) + "\n")

    def __getitem__(self, name: str) -> Row:
        return {row.name: row for row in self.decisions}[name]

    def with_rows(self, *rows: Row) -> "Plan":
        """Add rows, or replace those of the same name."""
        by_name = {row.name: row for row in (*self.decisions, *rows)}
        return self.model_copy(update={"decisions": [*by_name.values()]})

    def __str__(self) -> str:
        rows = [["Decision", "Value", "Why", "Flag"]]
        rows += [[*row[:3], as_flag(row.flag, None) if row.flag else ""] for row in self.decisions]
        room = max(get_terminal_size().columns - NAME_AND_FLAG_WIDTH, 44)
        if sys.stdout.isatty():  # in a log, each decision stays on one line
            rows = wrapped(rows, (room, room // 3, room - room // 3, room))
        return text_table(rows)
