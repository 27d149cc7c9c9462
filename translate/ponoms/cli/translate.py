from pathlib import Path
from typing import Literal

from ponoms.basics.errors import PonomsError
from ponoms.settings.choices import MAX_MEGAPIXELS, Depth

FormatName = Literal["png", "jpg", "jpeg", "tif", "tiff", "webp", "avif", "bmp"]


def translate(
    model: str,
    input: Path,
    /,
    *,
    out: Path,
    reverse: bool = False,
    resize: int | None = None,
    tile: int | None = None,
    format: FormatName | None = None,
    overwrite: bool = False,
    styles: int | None = None,
    style_image: Path | None = None,
    seed: int = 0,
    depth: Depth | None = None,
    input_range: tuple[float, float] | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
    scratch: Path | None = None,
    device: str = "auto",
) -> None:
    """Translate a file or a whole folder (batch inference).

    Parameters
    ----------
    model
        A run folder, a model file, a shipped name, a Hub repository or a .pth generator.
    input
        An image file, or a folder that is searched recursively.
    out
        The output folder. Files keep their relative path, name, format, size, depth and alpha.
    reverse
        Go the other way; pix2pix cannot.
    resize
        Translate with the shorter side at this many pixels, then scale back.
    tile
        Work in tiles of this side. Images too large for memory are tiled anyway.
    format
        Write this format instead of each input's own.
    overwrite
        Redo outputs that exist.
    styles
        Write this many variations of each input (munit and drit).
    style_image
        Take the look of this example (munit and drit).
    seed
        Decides the variations.
    depth
        Write this number type instead of each input's own.
    input_range
        The inputs' lowest and highest value, where they differ from the training data's.
    max_megapixels
        Refuse larger images.
    scratch
        Where tiling keeps its temporary files (default: the user's cache folder).
    device
        auto, cpu, mps, cuda or cuda:N.
    """
    from ponoms.data.formats import FORMAT_OF_SUFFIX
    from ponoms.data.reading import read_picture
    from ponoms.inference.destinations import plan_tasks
    from ponoms.inference.folders import translate_files
    from ponoms.inference.job import Job, Options
    from ponoms.inference.translator import Translator

    suffix = format and f".{format}"
    options = Options(
        resize=resize,
        tile=tile,
        scratch=scratch,
        format=suffix and FORMAT_OF_SUFFIX[suffix],
        depth=depth,
        input_range=input_range,
        styles=styles,
        style_image=read_picture(style_image) if style_image else None,
        seed=seed,
    )
    tasks = plan_tasks(input, out, suffix, styles)
    job = Job(Translator.open(model, device).network(reverse), options)
    tally = translate_files(job, tasks, overwrite, max_megapixels)
    again = " (--overwrite redoes them)" if tally.skipped else ""
    print(
        f"{tally.translated} translated into {out}, {tally.skipped} skipped as done{again}, "
        f"{len(tally.failures)} failed."
    )
    if tally.failures:
        raise PonomsError(f"{len(tally.failures)} of {len(tasks)} files failed, as named above.")
