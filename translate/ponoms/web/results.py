"""What the page computes. Each request writes to a folder of its own, and shares no state."""

import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.basics.files import write_atomically
from ponoms.data.domain import Domain, displayable
from ponoms.evaluation.moments import draw_moments, generator_taps
from ponoms.inference.conveyor import Conveyor, Transfer, cause_of
from ponoms.inference.job import Job, Options
from ponoms.media.formats import FORMATS
from ponoms.media.picture import Picture, resize_shorter_side
from ponoms.media.placement import Placement
from ponoms.media.reading import open_source
from ponoms.media.source import FrameSource, Limit, UnreadableImage, megapixels
from ponoms.media.writing import write_picture
from ponoms.web.pairs import Pair, ServedModel

KEEP_SECONDS = 3600
LARGEST_SHOWN = 1024
LARGEST_FOR_MOMENTS = 384
DIFFERENCE_GAIN = 2
MOST_FILES = 200
MOST_FRAMES = 500
IMAGES_IN_A_CLIP = 10  # all its frames together may have the pixels of that many at the limit


@dataclass(frozen=True)
class Shown:
    input: Path
    outputs: list[Path | None]  # without and with
    slider: tuple[Path, Path]
    difference: Path | None
    moments: Path
    downloads: list[Path]
    seconds: dict[str, float]


def fresh_folder(scratch: Path) -> Path:
    """Also sweeps up the old ones."""
    for old in scratch.glob("request-*"):
        with suppress(FileNotFoundError):  # another request may be doing the same
            if old.stat().st_mtime < time.time() - KEEP_SECONDS:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(prefix="request-", dir=scratch))


class Request:
    def __init__(
        self, pair: Pair, reverse: bool, at_training_scale: bool, scratch: Path, megapixels: float
    ) -> None:
        self.folder = fresh_folder(scratch)
        self.pair, self.reverse, self.megapixels = pair, reverse, megapixels
        self.resize = pair.spec.training_scale if at_training_scale else None

    def read(self, path: Path, first_frame: bool = False) -> Picture:
        with self._opened(path) as source:
            if source.count > 1 and not first_frame:
                raise PonomsError(f"{path.name} holds {source.count} frames; use the Files tab.")
            return replace(next(source.frames()).whole(), placement=Placement())

    def compare(self, picture: Picture, name: str) -> Shown:
        views, downloads, seconds = {}, [], {}
        for twin in self.pair.twins:
            target = twin.translator.network(self.reverse).target  # loading is not timed
            began = time.perf_counter()
            (output,) = self._translate(twin, picture)
            seconds[twin.shortcut] = time.perf_counter() - began
            downloads.append(self._lossless(output, f"{name}_{twin.shortcut}"))
            views[twin.shortcut] = self._view(output, target)
        network = self.pair.twins[-1].translator.network(self.reverse)
        picture = network.source.taken_from(picture)
        shown = {key: self._png(pixels, key) for key, pixels in views.items()}
        source = self._png(self._view(picture, network.source), "input")
        difference = None
        if len(views) == 2:
            without, with_ = (pixels.astype(int) for pixels in views.values())
            gap = (DIFFERENCE_GAIN * abs(without - with_)).clip(max=255).astype(np.uint8)
            difference = self._png(gap, "difference")
        side = self.resize or min(*picture.pixels.shape[:2], LARGEST_FOR_MOMENTS)
        small = resize_shorter_side(picture.pixels, side)
        moments = self.folder / "moments.png"
        write_atomically(
            moments, draw_moments(small, generator_taps(network, small), network.source)
        )
        *_, left, right = source, *shown.values()
        outputs = [shown[twin.shortcut] if twin else None for twin in self.pair.slots()]
        return Shown(source, outputs, (left, right), difference, moments, downloads, seconds)

    def styles(
        self, picture: Picture, count: int, seed: int, example: Picture | None
    ) -> list[list[Path]]:
        """A row without and a row with PONO-MS, from the same codes, or from the same example."""
        options = Options(style_image=example) if example else Options(styles=count, seed=seed)
        rows: list[list[Path]] = [[], []]
        for row, twin in zip(rows, self.pair.slots(), strict=True):
            if twin is not None:
                target = twin.translator.network(self.reverse).target
                for number, output in enumerate(self._translate(twin, picture, options), 1):
                    row.append(
                        self._png(self._view(output, target), f"{twin.shortcut}_style{number}")
                    )
        return rows

    def archive(self, paths: list[Path]) -> tuple[Path, list[Path], list[str]]:
        """A zip with a folder for each twin, the files that are in it, and the failures."""
        if len(paths) > MOST_FILES:
            raise PonomsError(
                f"At most {MOST_FILES} files at once; for more, use ponoms translate."
            )
        archive, done, failures = self.folder / "translated.zip", [], []
        names: set[str] = set()
        with zipfile.ZipFile(archive, "w") as zipped:
            for path in paths:
                try:
                    files = [self._translated_file(twin, path) for twin in self.pair.twins]
                except PonomsError as error:
                    failures.append(f"{path.name}: {str(error).removeprefix(f'{path.name}: ')}")
                    continue
                name = path.stem
                while name.casefold() in names:
                    name += "_"
                names.add(name.casefold())
                for twin, file in zip(self.pair.twins, files, strict=True):
                    zipped.write(file, f"{twin.shortcut}/{name}{file.suffix}")
                    file.unlink()
                done.append(path)
        return archive, done, failures

    @contextmanager
    def _opened(self, path: Path) -> Iterator[FrameSource]:
        spec, limit = self.pair.spec, Limit(self.megapixels, self.resize)
        try:
            with open_source(path, limit, (spec.b if self.reverse else spec.a).stack) as source:
                each = megapixels(source.size, 1) * limit.enlargement(source.size) ** 2
                most = min(int(IMAGES_IN_A_CLIP * self.megapixels / each), MOST_FRAMES)
                if source.count > max(most, 1):
                    raise PonomsError(
                        f"{path.name}: it has {source.count} frames, and the limit at its size is "
                        f"{most}."
                    )
                yield source
        except UnreadableImage as error:
            raise PonomsError(f"{path.name}: {error.cause}.") from error

    def _translated_file(self, twin: ServedModel, path: Path) -> Path:
        """A stack or a clip keeps its format; an image is written without loss."""
        with self._opened(path) as source:
            if source.count == 1:
                picture = replace(next(source.frames()).whole(), placement=Placement())
                return self._lossless(self._translate(twin, picture)[0], twin.shortcut)
            network = twin.translator.network(self.reverse)
            job = Job(network, Options(resize=self.resize), twin.translator.hints)
            format = job.forms_for(source.sample(), source.size).format
            output = self.folder / f"{twin.shortcut}{FORMATS[format].suffixes[0]}"
            (transfer,) = Conveyor(job).run([Transfer([output], source)])
            transfer.wait()
        if transfer.error is not None:
            raise PonomsError(cause_of(transfer.error))
        return output

    def _translate(
        self, twin: ServedModel, picture: Picture, options: Options | None = None
    ) -> list[Picture]:
        network = twin.translator.network(self.reverse)
        # The deeper of the two, so that a download loses neither the input's depth nor the model's.
        depth = max(picture.pixels.dtype, np.dtype(network.target.depth), key=lambda d: d.itemsize)
        options = replace(
            options or Options(),
            resize=self.resize,
            depth=None if network.target.has_units or depth.kind == "i" else depth.name,
        )
        return Job(network, options, twin.translator.hints).translate(picture)

    def _view(self, picture: Picture, domain: Domain) -> np.ndarray:
        small = picture.at_scale(min(*picture.size, LARGEST_SHOWN), domain.labels is not None)
        return displayable(domain.encode(small.pixels, small.valid))

    def _png(self, pixels: np.ndarray, name: str) -> Path:
        path = self.folder / "shown" / f"{name}.png"
        write_picture(path, Picture(pixels))
        return path

    def _lossless(self, picture: Picture, name: str) -> Path:
        fits = FORMATS["png"].holds(picture.pixels.dtype.name, picture.bands)
        format = "png" if fits else "tiff"
        path = self.folder / f"{name}{FORMATS[format].suffixes[0]}"
        write_picture(path, replace(picture, format=format))
        return path
