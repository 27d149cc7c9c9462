"""Writes the manual's pages of flags and of automatic decisions, from the code.

python scripts/reference.py
"""

import inspect
import json
import re
from pathlib import Path

from cyclopts import App

from ponoms.basics.files import write_atomically
from ponoms.cli.main import COMMANDS, app
from ponoms.cli.train import with_all_flags
from ponoms.planning.held_out import held_out
from ponoms.planning.plan import FROM_FIRST_LOOK, FROM_SURVEY, IMAGES

FOLDER = Path(__file__).resolve().parents[1] / "docs/reference"
GENERATED = (
    "<!-- Written by scripts/reference.py. Change the code's docstrings, then `make docs`. -->"
)
ABOUT_FLAGS = """
A flag that is on or off also has the form `--no-FLAG`. In Python and in TOML files, the same names
are written without the dashes in front, and with `_` for `-`.
"""
ABOUT_DECISIONS = """
A run decides these from its data, in this order, and prints those that apply as its
[plan](../how-to/train.md#read-the-plan). The plan names the flag that overrides each.
"""


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def flags_of(name: str, command: App) -> list[str]:
    lines, group = [f"\n## ponoms {name}\n", one_line(command.help.partition("\n\n")[0]), ""], None
    for argument in command.assemble_argument_collection(parse_docstring=True):
        if not argument.show or argument.children or argument.name == "*":
            continue
        if name == "train" and group != (group := argument.parameter.group[0].name):
            lines.append(f"\n### {group}\n")
        choices = ", ".join(f"`{choice}`" for choice in argument.get_choices() or ())
        text = one_line(argument.parameter.help) + f" One of {choices}." * bool(choices)
        lines.append(f"- `{argument.name}`: {text}")
    return lines


def flags_page() -> str:
    lines = [GENERATED, "# Flags", ABOUT_FLAGS.rstrip()]
    for name in (command.__name__.rstrip("_") for command in COMMANDS):
        lines += flags_of(name, with_all_flags() if name == "train" else app[name])
    return "\n".join(lines).replace("\n\n\n", "\n\n") + "\n"


def decisions_page() -> str:
    names: dict[object, list[str]] = {}
    for name, rule in (FROM_FIRST_LOOK | {IMAGES: held_out} | FROM_SURVEY).items():
        names.setdefault(getattr(rule, "func", rule), []).append(name)
    sections = (
        f"\n## {' and '.join(titles).capitalize()}\n\n{inspect.getdoc(rule)}"
        for rule, titles in names.items()
    )
    return (
        "\n".join([GENERATED, "# Automatic decisions", ABOUT_DECISIONS.rstrip(), *sections]) + "\n"
    )


def notebook_of(tutorial: Path) -> str:
    """Make its Python blocks cells of code, and what lies between them cells of text."""
    cells = []
    for number, part in enumerate(re.split(r"```(?:python)?\n", tutorial.read_text("utf-8"))):
        code = {"cell_type": "code", "execution_count": None, "outputs": []}
        kind = code if number % 2 else {"cell_type": "markdown"}
        cells.append(kind | {"metadata": {}, "source": part.strip()})
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return (
        json.dumps(
            {"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 4}, indent=1
        )
        + "\n"
    )


def pages() -> dict[Path, str]:
    tutorial = FOLDER.with_name("tutorials") / "notebook.md"
    return {
        FOLDER / "flags.md": flags_page(),
        FOLDER / "decisions.md": decisions_page(),
        tutorial.with_suffix(".ipynb"): notebook_of(tutorial),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        write_atomically(path, text)
