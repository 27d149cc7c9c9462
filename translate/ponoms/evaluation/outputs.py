"""What gets scored: a model's outputs, another tool's files, or doing nothing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ponoms.basics.errors import Phrase, PonomsError, abridged
from ponoms.data.domain import Domain
from ponoms.data.samples import name_in, read_sample
from ponoms.evaluation.test_sets import Case, TestSet
from ponoms.inference.network import UNCERTAINTY, Network
from ponoms.inference.notices import Notices
from ponoms.inference.output_header import widths_of
from ponoms.inference.pipeline import Pipeline
from ponoms.inference.plan import Output
from ponoms.media.image import naming
from ponoms.media.raster import Raster
from ponoms.media.registry import find_images
from ponoms.networks.colour import array_with_bands
from ponoms.networks.styles import default_style, random_styles
from ponoms.settings.translation import TranslationSettings


class Prediction(NamedTuple):
    image: np.ndarray  # like the case's target
    half_widths: np.ndarray | None = None  # of its 90% intervals, on the same scale


class Outputs:
    styled = False

    def __init__(self, source: Domain, target: Domain) -> None:
        self.source, self.target = source, target

    def of(self, case: Case) -> Iterator[Prediction]:
        """After the first come any others, in random styles."""
        raise NotImplementedError

    def _as_in_a_file(self, raster: Raster, case: Case) -> np.ndarray:
        sized = raster.resized(case.size, self.target.labels is not None)
        return self.target.encode(sized.pixels, case.mask)


class ModelOutputs(Outputs):
    def __init__(
        self, network: Network, test_set: TestSet, fixed_style: bool = False, own_size: bool = False
    ) -> None:
        super().__init__(*test_set.footing_for(network.source, network.target))
        takes_any = network.source.takes_any_image
        self.is_rounded = takes_any and test_set.degradation is not None  # its inputs are floats
        self.fixed_style, self.styled = fixed_style, network.spec.styled
        settings = TranslationSettings(
            depth=None if takes_any else network.target.output_dtype,
            own_size=own_size,
            uncertainty=network.has_uncertainty,
        )
        self.pipeline = Pipeline(network, settings, Notices(report=lambda _: None))

    def of(self, case: Case) -> Iterator[Prediction]:
        generator = self.pipeline.network.generator
        first = [default_style(generator)] if self.fixed_style else []
        for style in chain(first, random_styles(generator, case.row)):
            self.pipeline.styles = [style]
            outputs, widths = self.pipeline.translate(case.image), None
            if found := outputs.get(Output(UNCERTAINTY)):
                widths = widths_of(self.target).encode(found.raster.resized(case.size).pixels) + 1
            image = self._as_in_a_file(outputs[Output()].raster, case)
            yield Prediction(self.target.as_written(image) if self.is_rounded else image, widths)


class InputAsOutput(Outputs):
    def of(self, case: Case) -> Iterator[Prediction]:
        yield Prediction(array_with_bands(case.input, self.target.channels) * case.full_mask)


class ConstantOutput(Outputs):
    def __init__(self, like: Outputs, colour: np.ndarray) -> None:
        super().__init__(like.source, like.target)
        self.colour = colour.astype(np.float32)[:, None, None]

    def of(self, case: Case) -> Iterator[Prediction]:
        yield Prediction(self.colour * case.full_mask)


class FolderOutputs(Outputs):
    def __init__(self, folder: Path, test_set: TestSet, source: Domain, target: Domain) -> None:
        super().__init__(source, target)
        self.samples = test_set.split.a
        self.files = _files_for({x.name for x in self.samples}, folder)

    def of(self, case: Case) -> Iterator[Prediction]:
        sample = self.samples[case.row]
        path = self.files[sample.name]
        own = replace(sample, path=path, half=None, enlargement=1)
        image = read_sample(own, self.target.reading._replace(bands=None, level=0))
        (height, width), wanted = image.raster.size, case.size
        with naming(path):
            if abs(width * wanted[0] / (height * wanted[1]) - 1) > 0.05:
                raise PonomsError(f"it is {width}×{height}, which is not its input's shape")
            raster = self.target.raster_of(image)
        yield Prediction(self._as_in_a_file(raster, case))


def _files_for(names: set[str], folder: Path) -> dict[str, Path]:
    """Each under its input's name, or all with one prefix and suffix, as in `7_fake_B`."""
    found = {name_in(folder, path): path for path in find_images(folder)}
    probe = max(names, key=lambda name: (len(name), name))
    affixes = {name.partition(probe)[::2] for name in found if probe in name} | {("", "")}
    missing = {(a, b): sorted(x for x in names if a + x + b not in found) for a, b in affixes}
    complete = sorted(affix for affix, absent in missing.items() if not absent)
    if not complete:
        absent = min(missing.values(), key=len)
        raise PonomsError(
            Phrase("{outputs} has no image for {}.", abridged(absent), outputs=str(folder))
        )
    fakes = [affix for affix in complete if "fake" in "".join(affix)]
    (before, after), *others = [("", "")] if ("", "") in complete else fakes or complete
    if others:
        kinds = ", ".join(f"{a}*{b}" for a, b in complete)
        cause = "{outputs} has several images for each input ({}); keep one."
        raise PonomsError(Phrase(cause, kinds, outputs=str(folder)))
    return {name: found[before + name + after] for name in names}
