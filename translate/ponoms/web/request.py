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
from ponoms.evaluation.moments import draw_generator_moments
from ponoms.inference.network import IMAGE, UNCERTAINTY, Network
from ponoms.inference.notices import Notices
from ponoms.inference.output_names import ending_for
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.plan import FilePlan, Output
from ponoms.inference.runner import Runner
from ponoms.inference.scaling import working_size
from ponoms.inference.tasks import Task
from ponoms.media.formats.still import PNG
from ponoms.media.image import Header, HeldImage, Limit
from ponoms.media.raster import Raster
from ponoms.media.registry import format_named, images_in, write_image
from ponoms.settings.translation import TranslationSettings
from ponoms.web.given import Given, Place, read_upload
from ponoms.web.image_scores import image_scores, input_scores
from ponoms.web.jobs import Jobs, VisitorJob
from ponoms.web.memory import Memory
from ponoms.web.pairs import Pair
from ponoms.web.panes import Levels, Pane, view
from ponoms.web.uploads import Upload
from ponoms.web.wording import twin_title

LONGEST_RESCALED = 2048  # as shown; what the network saw at full size is shown so
LARGEST_FOR_MOMENTS, EXAMPLE_SIDE = 384, 160
LOSSLESS_MEGAPIXELS = 4  # a phone's photo as PNG would be too large to download

T = TypeVar("T")


class Look(NamedTuple):
    """Of MUNIT's and DRIT's outputs."""

    styles: int | None = None
    seed: int = 0
    example: Upload | None = None


DEFAULT_LOOK = Look()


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
    title: str  # with its plane
    place: Place
    aspect: float  # its width over its height, in the subject
    input: Pane
    results: list[Result]
    target: Pane | None
    input_scores: dict[str, float]  # against that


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
    strength: float = 1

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

        value, notes = self.memory.remembered(self._whole(key), make)
        self.notes += notes
        return value

    def has_done(self, key: Hashable) -> bool:
        return self.memory.has(self._whole(key))

    def read(self, upload: Upload, plane: int | None = None) -> Given:
        options = self._pipeline(self.network).read_options()
        return read_upload(upload, self.network.source, options, plane)

    def compare(self, given: Given, stem: str) -> Comparison:
        source, image, results = self.network.source, given.image, []
        for number, network in enumerate(self.networks):
            self.job.report(twin_title(_shortcut(network)), number + 0.5, len(self.networks) + 1)
            pipeline = self._pipeline(network, uncertainty=network.has_uncertainty)
            results += self._results(pipeline, given, stem)
        plan, raster = self._quiet_plan(image), source.raster_of(image)
        of_file = image.of_file and source.taken_from(image.of_file, image.header)
        input = self._pane(raster, _as_shown(plan.source, image.header), given, "input", of_file)
        target, scores = None, {}
        if given.target:
            domain = plan.targets[IMAGE] if source.takes_any_image else self.network.target
            target = self._pane(given.target, domain, given, "target")
            scores = input_scores(raster, given.target, self.network)
        (height, width), size = image.header.size, image.header.grid.pixel_size
        aspect = width / height * (size.x / size.y if size else 1)
        return Comparison(
            given.name, given.title, given.place, aspect, input, results, target, scores
        )

    def styles(self, given: Given, stem: str, look: Look) -> list[list[Result]]:
        """A row for each twin, from the same codes, or from the same example."""
        pipelines = (self._pipeline(network, look) for network in self.networks)
        return [self._results(pipeline, given, stem, numbered=True) for pipeline in pipelines]

    def moments(self, image: HeldImage) -> Path:
        """Draw them for what the translation gave the network, in the file's own range."""
        plan, path = self._quiet_plan(image), self.folder / "moments.png"
        side = min(*plan.working_size, LARGEST_FOR_MOMENTS)
        write_atomically(path, draw_generator_moments(self.network, image, plan.source, side))
        return path

    def example_picture(self, look: Look) -> Path:
        example, domain = self._example(look), self.network.target
        assert example is not None
        raster = domain.raster_of(example).at_scale(EXAMPLE_SIDE)
        return self.png(view(raster, domain, Levels.suiting(raster, domain)), "example")

    def translated_files(
        self, upload: Upload, look: Look, report: Callable[[float], None]
    ) -> list[tuple[str, str, Path]]:
        """Each with its twin, and what follows its stem. `report` takes the share done."""
        files, path = [], upload.require_path()
        for number, network in enumerate(self.networks):

            def progress(done: float, total: int, twins_done: int = number) -> None:
                report((twins_done + done / total) / len(self.networks))

            pipeline, twin = self._pipeline(network, look), _shortcut(network)
            for image in images_in(path):
                endings = {x: ending_for(image, x, pipeline.settings) for x in pipeline.outputs}
                outputs = {x: self.folder / f"{twin}{ending}" for x, ending in endings.items()}
                (job,) = Runner(pipeline, progress=progress).run([Task(path, outputs, image)])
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

    def _pipeline(self, network: Network, look: Look = DEFAULT_LOOK, **flags: Any) -> Pipeline:
        example = self._example(look)
        codes = {} if example or not look.styles else {"styles": look.styles, "seed": look.seed}
        usual = {"own_size": self.own_size, "strength": self.strength}
        settings = TranslationSettings.checked(usual | codes | flags)
        return Pipeline(network, settings, self._notices, example, LOSSLESS_MEGAPIXELS, self.limit)

    def _whole(self, key: Hashable) -> Hashable:
        return self.pair.key, self.reverse, self.own_size, self.strength, key

    def _example(self, look: Look) -> HeldImage | None:
        domain = self.network.target
        options = domain.reading.options(self.limit)
        return read_upload(look.example, domain, options, None).image if look.example else None

    def _quiet_plan(self, image: HeldImage) -> FilePlan:
        settings = TranslationSettings(own_size=self.own_size)
        return Pipeline(self.network, settings, Notices(lambda _: None), limit=self.limit).plan(
            image
        )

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
            pane = self._pane(output.raster, _as_shown(domain, output.header), given, name)
            return Result(_shortcut(network), pane, download, seconds)

        results = [result(key) for key in outputs if key.name == IMAGE]
        if Output(UNCERTAINTY) in outputs:
            results[0] = replace(results[0], uncertainty=result(Output(UNCERTAINTY)))
        if given.target and not numbered:
            scores = image_scores(outputs[Output()].raster, given.target, network)
            results[0] = replace(results[0], scores=scores)
        return results

    def _pane(
        self, raster: Raster, domain: Domain, given: Given, name: str, of_file: Raster | None = None
    ) -> Pane:
        header = given.image.header
        if max(raster.size) > LONGEST_RESCALED and self._working_size(header) != header.size:
            side = max(min(raster.size) * LONGEST_RESCALED // max(raster.size), 1)
            raster = raster.at_scale(side, domain.labels is not None)
        return Pane.of(raster, domain, self.folder / f"{name}.npz", of_file)


def _as_shown(domain: Domain, header: Header) -> Domain:
    """A model that takes any image shows it as its file has it."""
    if not domain.is_relative:
        return domain
    return Domain(channels=header.channels, colour=header.is_rgb)


def _shortcut(network: Network) -> str:
    return network.spec.architecture.shortcut


def _suffix(header: Header) -> str:
    return format_named(header.format).suffixes[0]
