import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ponoms.basics.interrupts import stopping_at_once
from ponoms.settings.translation import TranslationSettings


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What they make lives as long as the process, so no collection need walk it, even at exit."""
    is_first = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first:
            gc.freeze()
        gc.enable()


def translate(
    model: str,
    input: Path,
    /,
    *,
    out: Path,
    settings: Annotated[TranslationSettings | None, Parameter(name="*")] = None,
) -> None:
    """Translate a file or a whole folder (batch inference).

    Parameters
    ----------
    model
        A run folder, a model file, a shipped name, a Hub repository or a .pth generator.
    input
        An image, stack, slide or clip, a folder that is searched recursively, or a quoted pattern.
    out
        The output folder, or for one image a file name. Files keep their relative path, name, size
        and alpha, and their format where it can hold the result.
    """
    with lasting_imports():
        from ponoms.inference.translator import Translator

    settings = settings or TranslationSettings()
    translator = Translator.open(model, settings.device)
    with stopping_at_once():
        report = translator.translate_folder(input, out, settings)
    again = " (--overwrite redoes them)" if report.skipped else ""
    stale = f"{len(report.stale)} stale, " if report.stale else ""
    print(
        f"{len(report.translated)} translated into {out}, {len(report.skipped)} skipped as "
        f"done{again}, {stale}{len(report.failed)} failed."
    )
    report.raise_if_incomplete()
