"""What the page computes. Each request writes to a folder of its own."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import FileError, PonomsError
from ponoms.basics.files import write_atomically
from ponoms.data.brightness import percentiles
from ponoms.data.domain import Domain, displayable
from ponoms.evaluation.moments import draw_moments, generator_taps
from ponoms.inference.notices import Notices
from ponoms.inference.pipeline import Output, Pipeline
from ponoms.inference.runner import Runner
from ponoms.inference.scaling import working_size
from ponoms.inference.tasks import Task
from ponoms.inference.translator import Translator
from ponoms.media.formats.still import PNG
from ponoms.media.grid import Grid
from ponoms.media.image import Header, HeldImage, Limit, Region
from ponoms.media.raster import Raster, change_dtype, resize, resize_shorter_side
from ponoms.media.registry import format_named, open_image, write_image
from ponoms.runs.models import UNRELATED
from ponoms.settings.translation import TranslationSettings
from ponoms.web.pairs import Pair
from ponoms.web.uploads import Upload

LARGEST_SHOWN = 1024
LARGEST_FOR_MOMENTS = 384
DIFFERENCE_GAIN = 2
MOST_FRAMES = 500
IMAGES_IN_A_CLIP = 10  # all its frames together may have the pixels of that many at the limit


@dataclass(frozen=True)
class Result:
    shortcut: str
    view: np.ndarray
    shown: Path
    download: Path
    seconds: float


class Request:
    """Its errors name a file as its owner knows it."""

    def __init__(
        self, pair: Pair, reverse: bool, at_training_scale: bool, folder: Path, megapixels: float
    ) -> None:
        self.pair, self.reverse, self.folder = pair, reverse, folder
        self.limit = Limit(megapixels, None, MOST_FRAMES, IMAGES_IN_A_CLIP * megapixels)
        self.planes, self.plane = 1, 0
        self.own_size = not at_training_scale
        self.network = pair.twins[-1].network(reverse)
        self.notes = [UNRELATED] if any(x.model.spec.is_unrelated for x in pair.twins) else []
        self._notices = Notices(self.notes.append)

    def read(self, upload: Upload, plane: int | None = None, as_style: bool = False) -> HeldImage:
        """Of a stack, that plane or the middle one. Sets `planes` and `plane`."""
        domain = self.network.target if as_style else self.network.source
        options = self._pipeline(self.pair.twins[-1]).read_options()
        options = domain.reading.options(self.limit) if as_style else options
        try:
            with open_image(upload.require_path(), options) as image:
                header = image.header
                usual = 0 if header.timeline else header.planes // 2
                plane = min(usual if plane is None else plane, header.planes - 1)
                raster = image.read(Region(plane))
                of_file = image.sample() if header.axes else None
            domain.taken_from(raster, header)
        except PonomsError as error:
            raise FileError.of(upload.name, error) from error
        if not as_style:
            self.planes, self.plane = header.planes, plane
        if header.axes or header.timeline:  # one plane of it is a plain image
            grid = Grid(header.grid.pixel_size)
            format = "png" if header.timeline else "tiff"
            header = replace(
                header, format=format, axes=(), grid=grid, timeline=None, metadata=None
            )
        return HeldImage(header, raster, Path(upload.name), of_file)

    def shown_input(self, image: HeldImage) -> Path:
        source = self.network.source
        sample = source.taken_from(image.sample(), image.header)
        own = source.of_file(sample.pixels.dtype.name, percentiles(sample))
        return self._png(view(source.raster_of(image), own), "input")

    def compare(self, image: HeldImage, stem: str) -> list[Result]:
        return [self._results(self._pipeline(twin), image, stem)[0] for twin in self.pair.twins]

    def styles(
        self, image: HeldImage, stem: str, count: int, seed: int, example: HeldImage | None
    ) -> list[list[Result]]:
        """A row for each twin, from the same codes, or from the same example."""
        codes = {} if example else {"styles": count, "seed": seed}
        pipelines = (self._pipeline(twin, example, **codes) for twin in self.pair.twins)
        return [self._results(pipeline, image, stem, numbered=True) for pipeline in pipelines]

    def difference(self, results: list[Result]) -> Path | None:
        if len(results) < 2:
            return None
        without, with_ = (result.view[..., :3].astype(int) for result in results)
        gap = (DIFFERENCE_GAIN * abs(without - with_)).clip(max=255).astype(np.uint8)
        return self._png(np.dstack([gap, results[0].view[..., 3:]]), "difference")

    def moments(self, image: HeldImage) -> Path:
        network, path = self.network, self.folder / "moments.png"
        working = working_size(image.header, network.spec, network.source, self._settings())
        side = min(*working, LARGEST_FOR_MOMENTS)
        small = resize_shorter_side(network.source.raster_of(image).pixels, side)
        write_atomically(path, draw_moments(small, generator_taps(network, small), network.source))
        return path

    def translated_file(self, twin: Translator, upload: Upload) -> Path:
        path = self.folder / twin.model.spec.architecture.shortcut
        task = Task(upload.require_path(), {Output(): path})
        (job,) = Runner(self._pipeline(twin)).run([task])
        if job.error is not None:
            raise FileError.of(upload.name, job.error)
        return path.rename(_with_suffix(path, job.writers[Output()].header))

    def _pipeline(
        self, twin: Translator, example: HeldImage | None = None, **flags: Any
    ) -> Pipeline:
        network, settings = twin.network(self.reverse), self._settings(**flags)
        return Pipeline(network, settings, self._notices, example, lossless=True, limit=self.limit)

    def _settings(self, **flags: Any) -> TranslationSettings:
        return TranslationSettings.checked({"own_size": self.own_size} | flags)

    def _results(
        self, pipeline: Pipeline, image: HeldImage, stem: str, numbered: bool = False
    ) -> list[Result]:
        shortcut, began = pipeline.network.spec.architecture.shortcut, time.perf_counter()
        outputs = pipeline.translate(pipeline.on_output_grid(image))
        seconds, results = time.perf_counter() - began, []
        for key, output in outputs.items():
            name = f"{shortcut}_style{key.style + 1}" if numbered else shortcut
            download = _with_suffix(self.folder / f"{stem}_{name}", output.header)
            write_image(download, output)
            pixels = view(output.raster, pipeline.network.target)
            results.append(Result(shortcut, pixels, self._png(pixels, name), download, seconds))
        return results

    def _png(self, pixels: np.ndarray, name: str) -> Path:
        path = self.folder / "shown" / f"{name}.png"
        write_atomically(path, PNG.encode(pixels), durable=False)
        return path


def view(raster: Raster, domain: Domain, largest: int = LARGEST_SHOWN) -> np.ndarray:
    """8-bit RGB, with an alpha channel if it is transparent or has no-data."""
    small = raster.at_scale(min(*raster.size, largest), domain.labels is not None)
    colours = displayable(domain.without_neighbours(domain.encode(small.pixels, small.mask)))
    if raster.alpha is None and small.mask is None:
        return colours
    alpha = np.full((*small.size, 1), 255, np.uint8)
    if raster.alpha is not None:
        alpha = resize(change_dtype(raster.alpha, "uint8")[..., None], *small.size)
    return np.dstack([colours, alpha[..., 0] * small.full_mask])


def _with_suffix(path: Path, header: Header) -> Path:
    return path.with_name(path.name + format_named(header.format).suffixes[0])
