"""What the page computes for one pair, direction and scale."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ponoms.basics.errors import FileError, Message
from ponoms.basics.files import write_atomically
from ponoms.data.domain import Domain
from ponoms.data.statistics import percentiles
from ponoms.evaluation.moments import draw_moments, generator_taps
from ponoms.inference.network import IMAGE, UNCERTAINTY, Network
from ponoms.inference.notices import Notices
from ponoms.inference.output_names import ending_for
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.plan import Output
from ponoms.inference.runner import Runner
from ponoms.inference.scaling import working_size
from ponoms.inference.tasks import Task
from ponoms.media.formats.still import PNG
from ponoms.media.image import Header, HeldImage, Limit
from ponoms.media.raster import Raster, resize_shorter_side
from ponoms.media.registry import format_named, images_in, write_image
from ponoms.settings.translation import TranslationSettings
from ponoms.web.given import Given, Place, read_upload
from ponoms.web.image_scores import image_scores
from ponoms.web.jobs import Jobs, VisitorJob
from ponoms.web.memory import Memory
from ponoms.web.pairs import Pair
from ponoms.web.panes import Pane
from ponoms.web.uploads import Upload
from ponoms.web.wording import twin_title

LONGEST_RESCALED = 2048  # as shown; what the network saw at full size is shown so
LARGEST_FOR_MOMENTS = 384
LOSSLESS_MEGAPIXELS = 4  # a phone's photo as PNG would be too large to download

T = TypeVar("T")


class Look(NamedTuple):
    """Of MUNIT's and DRIT's outputs."""

    styles: int | None = None
    seed: int = 0
    example: Upload | None = None


CENTRAL = Look()


@dataclass(frozen=True)
class Result:
    shortcut: str
    pane: Pane
    download: Path
    seconds: float
    uncertainty: "Result | None" = None
    scores: dict[str, float] = field(default_factory=dict)  # against a target


@dataclass(frozen=True)
class Comparison:
    name: str
    place: Place
    input: Pane
    results: list[Result]
    target: Pane | None


@dataclass
class Request:
    pair: Pair
    reverse: bool
    own_size: bool
    networks: list[Network]  # of the twins, which no other request uses meanwhile
    limit: Limit
    job: VisitorJob
    jobs: Jobs
    memory: Memory

    def __post_init__(self) -> None:
        self.network, self.folder = self.networks[-1], self.memory.new_folder()
        doubts = dict.fromkeys(doubt for x in self.networks for doubt in x.spec.doubts())
        self.notes: list[Message] = [*map(Message, doubts)]
        self._notices = Notices(self.notes.append)

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """Does the work in its turn and in a folder of its own, unless it has been done."""

        def make(folder: Path) -> tuple[T, list[Message]]:
            notes: list[Message] = []
            self.folder, self._notices = folder, Notices(notes.append)
            with self.jobs.turn(self.job):
                return work(), notes

        whole_key = self.pair.key, self.reverse, self.own_size, key
        value, notes = self.memory.remembered(whole_key, make)
        self.notes += notes
        return value

    def read(self, upload: Upload, plane: int | None = None) -> Given:
        options = self._pipeline(self.network).read_options()
        return read_upload(upload, self.network.source, options, plane)

    def compare(self, given: Given, stem: str) -> Comparison:
        source, image, results = self.network.source, given.image, []
        for number, network in enumerate(self.networks):
            self.job.report(twin_title(_shortcut(network)), number + 0.5, len(self.networks) + 1)
            pipeline = self._pipeline(network, uncertainty=network.has_uncertainty)
            results += self._results(pipeline, given, stem)
        sample = source.taken_from(image.sample(), image.header)
        own = source.of_file(sample.pixels.dtype.name, percentiles(sample))
        input = self._pane(source.raster_of(image), own, given, "input")
        target = (
            self._pane(given.target, self.network.target, given, "target") if given.target else None
        )
        return Comparison(given.name, given.place, input, results, target)

    def styles(self, given: Given, stem: str, look: Look) -> list[list[Result]]:
        """A row for each twin, from the same codes, or from the same example."""
        pipelines = (self._pipeline(network, look) for network in self.networks)
        return [self._results(pipeline, given, stem, numbered=True) for pipeline in pipelines]

    def moments(self, image: HeldImage) -> Path:
        network, path = self.network, self.folder / "moments.png"
        side = min(*self._working_size(image.header), LARGEST_FOR_MOMENTS)
        small = resize_shorter_side(network.source.raster_of(image).pixels, side)
        write_atomically(path, draw_moments(small, generator_taps(network, small), network.source))
        return path

    def translated_files(self, upload: Upload, look: Look) -> list[tuple[str, str, Path]]:
        """Each with its twin, and what follows the stem in its name."""
        files, path = [], upload.require_path()
        for network in self.networks:
            pipeline, twin = self._pipeline(network, look), _shortcut(network)
            for image in images_in(path):
                endings = {x: ending_for(image, x, pipeline.settings) for x in pipeline.outputs}
                outputs = {x: self.folder / f"{twin}{ending}" for x, ending in endings.items()}
                (job,) = Runner(pipeline).run([Task(path, outputs, image)])
                if job.error is not None:
                    raise FileError.of(upload.name, job.error)
                for x, file in outputs.items():
                    if file.is_dir():  # of a series
                        files += [
                            (twin, f"{endings[x]}/{y.name}", y) for y in sorted(file.iterdir())
                        ]
                    else:
                        files.append((twin, endings[x] + _suffix(job.writers[x].header), file))
        return files

    def png(self, pixels: np.ndarray, name: str) -> Path:
        self.job.check()
        path = self.folder / "shown" / f"{name}.png"
        write_atomically(path, PNG.encode(pixels), durable=False)
        return path

    def _pipeline(self, network: Network, look: Look = CENTRAL, **flags: Any) -> Pipeline:
        example = None
        if look.example:
            options = network.target.reading.options(self.limit)
            example = read_upload(look.example, network.target, options, None).image
        codes = {} if example or not look.styles else {"styles": look.styles, "seed": look.seed}
        settings = TranslationSettings.checked({"own_size": self.own_size} | codes | flags)
        return Pipeline(network, settings, self._notices, example, LOSSLESS_MEGAPIXELS, self.limit)

    def _working_size(self, header: Header) -> tuple[int, int]:
        settings = TranslationSettings(own_size=self.own_size)
        return working_size(header, self.network.spec, self.network.source, settings)

    def _results(
        self, pipeline: Pipeline, given: Given, stem: str, numbered: bool = False
    ) -> list[Result]:
        network, began = pipeline.network, time.perf_counter()
        image = given.image if given.target else pipeline.on_output_grid(given.image)
        outputs = pipeline.translate(image)
        seconds = time.perf_counter() - began

        def result(key: Output) -> Result:
            self.job.check()
            name = _shortcut(network) + (f"_style{key.style + 1}" if numbered else "")
            name += "" if key.name == IMAGE else f"_{key.name}"
            output, domain = outputs[key], pipeline.domain_of(key.name)
            download = self.folder / f"{stem}_{name}{_suffix(output.header)}"
            write_image(download, output)
            pane = self._pane(output.raster, domain, given, name)
            return Result(_shortcut(network), pane, download, seconds)

        results = [result(key) for key in outputs if key.name == IMAGE]
        if Output(UNCERTAINTY) in outputs:
            results[0] = replace(results[0], uncertainty=result(Output(UNCERTAINTY)))
        if given.target and not numbered:
            scores = image_scores(outputs[Output()].raster, given.target, network)
            results[0] = replace(results[0], scores=scores)
        return results

    def _pane(self, raster: Raster, domain: Domain, given: Given, name: str) -> Pane:
        header = given.image.header
        if max(raster.size) > LONGEST_RESCALED and self._working_size(header) != header.size:
            side = max(min(raster.size) * LONGEST_RESCALED // max(raster.size), 1)
            raster = raster.at_scale(side, domain.labels is not None)
        return Pane.of(raster, domain, self.folder / f"{name}.npz")


def _shortcut(network: Network) -> str:
    return network.spec.architecture.shortcut


def _suffix(header: Header) -> str:
    return format_named(header.format).suffixes[0]
