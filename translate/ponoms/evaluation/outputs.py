"""What gets scored: a model's outputs, another tool's files, or doing nothing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from ponoms.basics.errors import PonomsError, abridged
from ponoms.data.decoding import read_source
from ponoms.data.domain import Domain, Reading
from ponoms.data.layouts import name_in
from ponoms.evaluation.test_sets import Case, TestSet
from ponoms.inference.network import Network
from ponoms.media.formats import find_images
from ponoms.media.picture import Picture
from ponoms.networks.colour import with_bands
from ponoms.networks.styles import central_style, random_styles


class Outputs:
    styled = False

    def __init__(self, source: Domain, target: Domain) -> None:
        self.source, self.target = source, target

    def of(self, case: Case) -> Iterator[np.ndarray]:
        """Like the case's target. After the first come any others, in random styles."""
        raise NotImplementedError

    def _as_in_a_file(self, picture: Picture, case: Case) -> np.ndarray:
        sized = picture.resized(*case.size, self.target.labels is not None)
        return self.target.encode(sized.pixels, case.valid)


class ModelOutputs(Outputs):
    def __init__(self, network: Network, fixed_style: bool = False) -> None:
        super().__init__(network.source, network.target)
        self.network, self.fixed_style, self.styled = network, fixed_style, network.spec.styled

    def of(self, case: Case) -> Iterator[np.ndarray]:
        generator, source = self.network.generator, self.source.of(case.picture.pixels)
        first = [central_style(generator)] if self.fixed_style else []
        for style in chain(first, random_styles(generator, case.row)):
            (pixels,) = self.network.run([case.picture], source, self.target, style)
            yield self._as_in_a_file(Picture(pixels), case)


class InputAsOutput(Outputs):
    def of(self, case: Case) -> Iterator[np.ndarray]:
        yield with_bands(torch.from_numpy(case.input)[None], self.target.channels)[0].numpy()


class ConstantOutput(Outputs):
    def __init__(self, like: Outputs, colour: np.ndarray) -> None:
        super().__init__(like.source, like.target)
        self.colour = colour.astype(np.float32)[:, None, None]

    def of(self, case: Case) -> Iterator[np.ndarray]:
        yield self.colour * (np.ones(case.size, bool) if case.valid is None else case.valid)


class FolderOutputs(Outputs):
    def __init__(self, folder: Path, test_set: TestSet, source: Domain, target: Domain) -> None:
        super().__init__(source, target)
        self.sources = test_set.split.a
        self.files = _files_for({x.name for x in self.sources}, folder)

    def of(self, case: Case) -> Iterator[np.ndarray]:
        source = self.sources[case.row]
        path = self.files[source.name]
        picture = read_source(
            replace(source, path=path, half=None), Reading(stack=self.target.stack)
        )
        (height, width), wanted = picture.size, case.size
        try:
            if abs(width * wanted[0] / (height * wanted[1]) - 1) > 0.05:
                raise PonomsError(f"it is {width}×{height}, which is not its input's shape")
            yield self._as_in_a_file(self.target.taken_from(picture), case)
        except PonomsError as error:
            raise PonomsError(f"{path}: {error}.") from error


def _files_for(names: set[str], folder: Path) -> dict[str, Path]:
    """Each under its input's name, or all with one prefix and suffix, as in `7_fake_B`."""
    found = {name_in(folder, path): path for path in find_images(folder)}
    probe = max(names, key=lambda name: (len(name), name))
    affixes = {name.partition(probe)[::2] for name in found if probe in name} | {("", "")}
    missing = {(a, b): sorted(x for x in names if a + x + b not in found) for a, b in affixes}
    complete = sorted(affix for affix, absent in missing.items() if not absent)
    if not complete:
        absent = min(missing.values(), key=len)
        raise PonomsError(f"--outputs {folder} has no image for {abridged(absent)}.")
    fakes = [affix for affix in complete if "fake" in "".join(affix)]
    (before, after), *others = [("", "")] if ("", "") in complete else fakes or complete
    if others:
        kinds = ", ".join(f"{a}*{b}" for a, b in complete)
        raise PonomsError(
            f"--outputs {folder} has several images for each input ({kinds}); keep one."
        )
    return {name: found[before + name + after] for name in names}
