from pathlib import Path
from typing import Literal

from ponoms.basics.errors import PonomsError
from ponoms.basics.interrupts import stopping_at_once
from ponoms.settings.choices import MAX_MEGAPIXELS, Depth

FormatName = Literal["png", "jpg", "jpeg", "tif", "tiff", "webp", "avif", "bmp", "npy"]


def translate(
    model: str,
    input: Path,
    /,
    *,
    out: Path,
    reverse: bool = False,
    joined: bool = False,
    resize: int | None = None,
    level: int = 0,
    tile: int | None = None,
    skip_blank: bool = False,
    approximate: bool = False,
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
        An image, stack, slide or clip, or a folder that is searched recursively.
    out
        The output folder. Files keep their relative path, name, size and alpha, and their format
        where it can hold the result.
    reverse
        Go the other way; pix2pix and cut cannot.
    joined
        The inputs are joined A|B pairs: translate only the input half.
    resize
        Translate with the shorter side at this many pixels, then scale back.
    level
        The level of a slide's or a map's pyramid to read; 0 is the finest.
    tile
        Work in tiles of this side. Images too large for memory are tiled anyway.
    skip_blank
        Fill tiles of empty glass with the model's result for their colour.
    approximate
        Tile a model with whole-image norms without scratch, on the statistics of a sample.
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
        Write this number type instead of the target's or the input's.
    input_range
        The inputs' lowest and highest value, where they differ from the training data's.
    max_megapixels
        Refuse larger images, unless they can be read by window.
    scratch
        Where tiling keeps its temporary files (default: the user's cache folder).
    device
        auto, cpu, mps, cuda or cuda:N.
    """
    from ponoms.basics.devices import choose_device
    from ponoms.inference.destinations import plan_tasks
    from ponoms.inference.folders import FolderJob
    from ponoms.inference.job import Job, Options
    from ponoms.inference.large_image import Tiling
    from ponoms.inference.ledger import Ledger
    from ponoms.inference.network import Network
    from ponoms.media.formats import FORMAT_OF_SUFFIX
    from ponoms.media.reading import read_picture
    from ponoms.runs.models import choose_model

    suffix = format and f".{format}"
    options = Options(
        resize=resize,
        level=level,
        tiling=Tiling(tile, scratch, skip_blank, approximate),
        format=suffix and FORMAT_OF_SUFFIX[suffix],
        depth=depth,
        input_range=input_range,
        styles=styles,
        style_image=read_picture(style_image) if style_image else None,
        seed=seed,
        joined=joined,
    )
    saved = choose_model(model)
    job = Job(Network(saved.model, reverse, choose_device(device)), options)
    tasks = plan_tasks(input, out, lambda own: suffix or job.suffix_for(own), styles)
    ledger = Ledger(out, saved, reverse, options)
    with stopping_at_once():
        tally = FolderJob(job, ledger, overwrite, max_megapixels).run(tasks)
    again = " (--overwrite redoes them)" if tally.skipped else ""
    stale = f"{tally.stale} stale, " if tally.stale else ""
    print(
        f"{tally.translated} translated into {out}, {tally.skipped} skipped as done{again}, "
        f"{stale}{len(tally.failures)} failed."
    )
    problems = []
    if tally.failures:
        problems.append(f"{len(tally.failures)} of {len(tasks)} files failed, as named above.")
    if tally.stale:
        problems.append(f"{tally.stale} stale outputs were left as they are; add --overwrite.")
    if problems:
        raise PonomsError(" ".join(problems))
