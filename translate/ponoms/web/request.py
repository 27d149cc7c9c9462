"""What the page computes. Each request writes to a folder of its own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically
from ponoms.data.domain import Domain, displayable
from ponoms.evaluation.moments import draw_moments, generator_taps
from ponoms.inference.conveyor import Conveyor, Transfer, cause_of
from ponoms.inference.hints import Hints
from ponoms.inference.job import Job, Options
from ponoms.media.formats import FORMATS
from ponoms.media.picture import Picture, change_depth, resize, resize_shorter_side
from ponoms.media.placement import Placement
from ponoms.media.reading import open_source
from ponoms.media.source import FrameSource, Limit, megapixels
from ponoms.media.writing import encode, write_picture
from ponoms.web.pairs import Pair, ServedModel
from ponoms.web.uploads import Upload
from ponoms.web.wording import plain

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


class Notes(Hints):
    """For the visitor, not the terminal."""

    def __init__(self) -> None:
        self.messages: dict[str, str] = {}

    def give(self, kind: str, message: str) -> None:
        self.messages[kind] = plain(message)


class Request:
    def __init__(
        self, pair: Pair, reverse: bool, at_training_scale: bool, folder: Path, megapixels: float
    ) -> None:
        self.pair, self.reverse, self.folder, self.megapixels = pair, reverse, folder, megapixels
        self.resize = pair.spec.training_scale if at_training_scale else None
        self.network = pair.twins[-1].translator.network(reverse)
        self.notes = Notes()

    def read(self, upload: Upload, first_frame: bool = False, as_style: bool = False) -> Picture:
        domain = self.network.target if as_style else self.network.source
        with self._opened(upload, domain) as source:
            if source.count > 1 and not first_frame:
                raise PonomsError(f"it holds {source.count} frames; use the Files tab")
            return domain.taken_from(_first_frame(source))

    def shown_input(self, picture: Picture) -> Path:
        source = self.network.source
        return self._png(view(source.taken_from(picture), source), "input")

    def compare(self, picture: Picture, stem: str) -> list[Result]:
        return [self._results(twin, picture, stem, Options())[0] for twin in self.pair.twins]

    def styles(
        self, picture: Picture, stem: str, count: int, seed: int, example: Picture | None
    ) -> list[list[Result]]:
        """A row for each twin, from the same codes, or from the same example."""
        options = Options(style_image=example) if example else Options(styles=count, seed=seed)
        return [self._results(twin, picture, stem, options) for twin in self.pair.twins]

    def difference(self, results: list[Result]) -> Path | None:
        if len(results) < 2:
            return None
        without, with_ = (result.view[..., :3].astype(int) for result in results)
        gap = (DIFFERENCE_GAIN * abs(without - with_)).clip(max=255).astype(np.uint8)
        return self._png(np.dstack([gap, results[0].view[..., 3:]]), "difference")

    def moments(self, picture: Picture) -> Path:
        network, path = self.network, self.folder / "moments.png"
        side = self.resize or min(*picture.size, LARGEST_FOR_MOMENTS)
        small = resize_shorter_side(network.source.taken_from(picture).pixels, side)
        write_atomically(path, draw_moments(small, generator_taps(network, small), network.source))
        return path

    def translated_file(self, twin: ServedModel, upload: Upload) -> Path:
        """A stack or a clip keeps its format; an image is written without loss."""
        with self._opened(upload, self.network.source) as source:
            if source.count == 1:
                (output,) = self._translate(twin, _first_frame(source), Options())
                return self._lossless(output, twin.shortcut)
            job = self._job(twin, Options())
            format = job.forms_for(source.sample(), source.size).format
            path = self.folder / f"{twin.shortcut}{FORMATS[format].suffixes[0]}"
            (transfer,) = Conveyor(job).run([Transfer([path], source)])
            transfer.wait()
            if transfer.error is not None:
                raise PonomsError(cause_of(transfer.error))
        return path

    @contextmanager
    def _opened(self, upload: Upload, domain: Domain) -> Iterator[FrameSource]:
        """Errors within name the file as its owner knows it."""
        limit = Limit(self.megapixels, self.resize)
        try:
            if upload.path is None:
                raise PonomsError(upload.problem)
            with open_source(upload.path, limit, domain.stack) as source:
                each = megapixels(source.size, 1) * limit.enlargement(source.size) ** 2
                most = min(int(IMAGES_IN_A_CLIP * self.megapixels / each), MOST_FRAMES)
                if source.count > max(most, 1):
                    raise PonomsError(
                        f"it has {source.count} frames, and the limit at its size is {most}"
                    )
                yield source
        except PonomsError as error:
            raise UnusableUpload(upload, getattr(error, "cause", error)) from error

    def _results(
        self, twin: ServedModel, picture: Picture, stem: str, options: Options
    ) -> list[Result]:
        target = twin.translator.network(self.reverse).target  # loading is not timed
        began = time.perf_counter()
        outputs = self._translate(twin, picture, options)
        seconds, results = time.perf_counter() - began, []
        for number, output in enumerate(outputs, 1):
            style = f"_style{number}" if options.styles or options.style_image else ""
            name, pixels = f"{twin.shortcut}{style}", view(output, target)
            files = self._png(pixels, name), self._lossless(output, f"{stem}_{name}")
            results.append(Result(twin.shortcut, pixels, *files, seconds))
        return results

    def _translate(self, twin: ServedModel, picture: Picture, options: Options) -> list[Picture]:
        target = twin.translator.network(self.reverse).target
        # The deeper of the two, so that a download loses neither the input's depth nor the model's.
        depth = max(picture.pixels.dtype, np.dtype(target.depth), key=lambda d: d.itemsize)
        chosen = None if target.has_units or depth.kind == "i" else depth.name
        return self._job(twin, replace(options, depth=chosen)).translate(picture)

    def _job(self, twin: ServedModel, options: Options) -> Job:
        network = twin.translator.network(self.reverse)
        return Job(network, replace(options, resize=self.resize), self.notes)

    def _png(self, pixels: np.ndarray, name: str) -> Path:
        path = self.folder / "shown" / f"{name}.png"
        write_atomically(path, encode(pixels, "png"), durable=False)
        return path

    def _lossless(self, picture: Picture, name: str) -> Path:
        fits = FORMATS["png"].holds(picture.pixels.dtype.name, picture.bands)
        format = "png" if fits else "tiff"
        path = self.folder / f"{name}{FORMATS[format].suffixes[0]}"
        write_picture(path, replace(picture, format=format))
        return path


class UnusableUpload(PonomsError):
    def __init__(self, upload: Upload, cause: object) -> None:
        super().__init__(f"{upload.name}: {plain(cause)}")


def view(picture: Picture, domain: Domain, largest: int = LARGEST_SHOWN) -> np.ndarray:
    """8-bit RGB, with an alpha channel if the picture is transparent or has gaps."""
    small = picture.at_scale(min(*picture.size, largest), domain.labels is not None)
    colours = displayable(domain.encode(small.pixels, small.valid))
    if picture.alpha is None and small.valid is None:
        return colours
    alpha = np.full((*small.size, 1), 255, np.uint8)
    if picture.alpha is not None:
        alpha = resize(change_depth(picture.alpha, "uint8")[..., None], *small.size)
    return np.dstack([colours, alpha if small.valid is None else alpha[..., 0] * small.valid])


def _first_frame(source: FrameSource) -> Picture:
    return replace(next(source.frames()).whole(), placement=Placement())
