"""Refusing a translation whose outputs would replace an input, or each other."""

import os
from collections.abc import Iterable
from pathlib import Path

from ponoms.basics.errors import Phrase, PonomsError

ANOTHER_FOLDER = Phrase("Choose another {out}.")


class Places:
    """Paths that are found again under any spelling: through a link, or in another letter case."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths: dict[str, list[Path]] = {}
        for path in paths:
            self._paths.setdefault(str(path).casefold(), []).append(path)

    def __contains__(self, path: Path) -> bool:
        alike = self._paths.get(str(path).casefold(), [])
        return any(x == path or (path.exists() and x.exists() and x.samefile(path)) for x in alike)


def refuse_replacing_inputs(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """An output can be a folder, and so can an input."""
    real = {Path(os.path.realpath(path)) for path in inputs}
    files, folders = Places(real), Places({x for path in real for x in path.parents})
    for output in outputs:
        place = Path(os.path.realpath(output))
        if place in files:
            raise PonomsError(f"{output} is one of the inputs.", ANOTHER_FOLDER)
        if place in folders:
            raise PonomsError(
                f"The output {output} would replace the inputs in it.", ANOTHER_FOLDER
            )
        if any(folder in files and folder.is_dir() for folder in place.parents):
            raise PonomsError(f"The output {output} would lie inside an input.", ANOTHER_FOLDER)


def refuse_collisions(pairs: Iterable[tuple[Path, Path]]) -> None:
    """`pairs` has each output after its input."""
    claimed: dict[str, Path] = {}
    taken: set[Path] = set()
    for input, output in pairs:
        # Names that differ only in case are one file on Windows and macOS, unless their inputs
        # show that this system tells them apart.
        rival = claimed.setdefault(str(output).casefold(), input)
        if output in taken or str(rival).casefold() != str(input).casefold():
            raise PonomsError(
                f"{rival} and {input} would both become {output}. Nothing was written.",
                Phrase("Rename one, or choose another {format}."),
            )
        taken.add(output)
