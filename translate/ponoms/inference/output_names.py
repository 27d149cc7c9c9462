"""What an input's outputs are called."""

import re
from pathlib import Path

from ponoms.inference.network import IMAGE
from ponoms.inference.output_header import format_for_widths
from ponoms.inference.plan import Output
from ponoms.media.format import Format
from ponoms.media.registry import split_name
from ponoms.settings.translation import TranslationSettings


def ending_for(image: int | None, output: Output, settings: TranslationSettings) -> str:
    """Give what follows the stem, to tell an output from the others of its file."""
    number = "" if image is None else f"_{image + 1}"
    return number + (f"_style{output.style + 1}" if settings.styles else "")


def output_name(
    input: Path, ending: str, output: Output, own: Format, written: Format, asked: str | None
) -> str:
    """Keep the input's name, with another suffix if one was `asked` for or its format changes."""
    stem, suffix = split_name(input)
    stem = re.sub(r"(?i)(\.ome)?$", ending + r"\1", stem, count=1)
    if output.name != IMAGE:
        return f"{stem}_{output.name}{format_for_widths(written).suffixes[0]}"
    if asked:
        return stem + asked
    if written.name == (own.written_as or own.name):
        return own.output_name(input, stem, suffix)
    return stem + written.suffixes[0]
