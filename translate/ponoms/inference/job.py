"""Translating pictures under one set of options: scale, depth, alpha and styles."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import DEPTHS, Domain
from ponoms.data.joined import has_seam, is_twice_as_wide
from ponoms.inference.hints import Hints
from ponoms.inference.large_image import Tiling
from ponoms.inference.network import Network
from ponoms.inference.output_form import fitting_format, output_depth
from ponoms.media.formats import FORMAT_OF_SUFFIX, FORMATS, READ_ONLY_SUFFIXES
from ponoms.media.no_data import marker_for
from ponoms.media.picture import Picture, Size, Window, change_depth
from ponoms.media.pieces import Piece
from ponoms.media.source import Frame
from ponoms.networks.styles import Style, central_style, random_styles


@dataclass(frozen=True)
class Options:
    resize: int | None = None
    level: int = 0
    tiling: Tiling = field(default_factory=Tiling)
    format: str | None = None
    depth: str | None = None
    input_range: tuple[float, float] | None = None
    styles: int | None = None
    style_image: Picture | None = None
    seed: int = 0
    joined: bool = False

    def __post_init__(self) -> None:
        counts = {"resize": self.resize, "tile": self.tiling.tile, "styles": self.styles}
        for name, value in counts.items():
            if value is not None and value < 1:
                raise PonomsError(f"--{name} must be 1 or more, not {value}.")
        if self.level < 0:
            raise PonomsError("--level counts from 0, the finest.")
        if self.depth not in (None, *DEPTHS):
            raise PonomsError(f"depth must name a number type, such as uint16; not {self.depth!r}.")
        if self.input_range and not self.input_range[0] < self.input_range[1]:
            raise PonomsError("--input-range takes the lowest value, then a higher one.")
        if self.styles and self.style_image:
            raise PonomsError("--styles and --style-image each choose the style; give only one.")


class Forms(NamedTuple):
    """Decided once for a file, so that all its frames and windows are treated alike."""

    source: Domain  # in which to read it
    format: str
    target: Domain


class Job:
    def __init__(self, network: Network, options: Options, hints: Hints | None = None) -> None:
        self.network, self.options, self.hints = network, options, hints or Hints()
        self.styles = self._styles()

    def translate(self, picture: Picture) -> list[Picture]:
        """One output for each style."""
        return self.batch([picture], self.forms_for(picture, picture.size))[0]

    def batch(self, pictures: list[Picture], forms: Forms) -> list[list[Picture]]:
        """For pictures of one shape: each one's outputs."""
        pictures, (source, _, target) = [*map(self._input_of, pictures)], forms
        inputs = [x.at_scale(self.options.resize, source.labels is not None) for x in pictures]
        by_style = [
            self.network.run(inputs, source, target, style, self._tiling_for(inputs[0].size))
            for style in self.styles
        ]
        return [
            [_like(picture, pixels, forms) for pixels in results]
            for picture, *results in zip(pictures, *by_style, strict=True)
        ]

    def goes_by_window(self, frame: Frame, forms: Forms) -> bool:
        return frame.by_window and forms.format == "tiff" and not self.options.joined

    def pieces(self, frame: Frame, number: int, forms: Forms, style: Style) -> Iterator[Piece]:
        """Of a frame that goes by window."""

        def read(window: Window) -> Picture:
            return self._input_of(frame.window(window))

        tiling = self._tiling_for(frame.size, surely=True)
        tiles = self.network.tiles(read, frame.size, forms.source, forms.target, style, tiling)
        for window, pixels in tiles:
            corner = window[0].start, window[1].start
            yield Piece(_like(read(window), pixels, forms), frame.size, number, corner)

    def suffix_for(self, suffix: str) -> str:
        """An input's own, unless its format cannot hold the output."""
        format, target = FORMAT_OF_SUFFIX.get(suffix.lower()), self.network.target
        depth = self.options.depth or (target.depth if target.has_units else "uint8")
        fitting = format and fitting_format(format, depth, target)
        own = READ_ONLY_SUFFIXES.get(suffix.lower(), suffix)
        return FORMATS[fitting].suffixes[0] if fitting and fitting != format else own

    def batch_limit(self, size: Size) -> int:
        scale = (self.options.resize or min(size)) / min(size)
        return max(self.network.batch_limit(round(size[0] * scale), round(size[1] * scale)), 1)

    def forms_for(self, sample: Picture, size: Size) -> Forms:
        """For a file with frames of that size. Also warns of what looks wrong with it."""
        network, options, source = self.network, self.options, self.network.source
        if (
            network.spec.paired
            and not options.joined
            and is_twice_as_wide(sample)
            and has_seam(sample)
        ):
            self.hints.give(
                "joined",
                "An input looks like a joined A|B pair, and both its halves are being translated. "
                "--joined takes only the model's input half.",
            )
        sample, size = self._input_of(sample), (size[0], size[1] // (1 + options.joined))
        if limits := options.input_range:
            stated = {"depth": sample.pixels.dtype.name, "low": limits[:1], "high": limits[1:]}
            source = source.model_copy(update=stated)
        source = source.of(sample.pixels)
        self.hints.check_scale(sample, size, options.resize, network.spec, source)
        known = source.depth in (network.source.depth, "uint8") or limits is not None
        self.hints.check_range(sample, source, may_be_dim=known)
        return Forms(source, *self._output_form(sample))

    def _input_of(self, picture: Picture) -> Picture:
        network = self.network
        if self.options.joined:
            if picture.size[1] < 2:
                raise PonomsError("it is too narrow to be a joined A|B image")
            half = int((network.spec.direction == "BtoA") != network.reverse)
            place = replace(picture.placement, map_tags=(), sidecars={})
            picture = replace(picture.half(half), placement=place)
        return network.source.taken_from(picture)

    def _output_form(self, sample: Picture) -> tuple[str, Domain]:
        options, source, target = self.options, self.network.source, self.network.target
        depth = options.depth or output_depth(sample, source, target)
        format = options.format or fitting_format(sample.format, depth, target)
        if not options.depth and (held := FORMATS[format].depths) and depth not in held:
            depth = held[-1]
        same_units = target.can_keep_units_in(depth)
        if target.has_units and not (same_units or options.depth):
            self.hints.give(
                "depth",
                f"Outputs are {depth}, so they lose the units of the model's {target.depth} "
                "targets. To keep them, use --format tiff.",
            )
        if target.labels and not FORMATS[format].exact:
            self.hints.give(
                "labels", f"{format.upper()} blurs label maps; --format png keeps them."
            )
        return format, target.in_type(depth, same_units)

    def _tiling_for(self, size: Size, surely: bool = False) -> Tiling:
        network, tiling = self.network, self.options.tiling
        has_norms = network.generator.tiling == "by layers"
        if tiling.approximate and has_norms and (surely or not network.fits(size, tiling)):
            self.hints.give(
                "approximate",
                "The norms' statistics come from a sample of tiles, so results are approximate.",
            )
        return tiling

    @torch.no_grad()
    def _styles(self) -> list[Style]:
        network, options = self.network, self.options
        if not network.spec.styled and (options.styles or options.style_image):
            raise PonomsError(
                f"A {network.spec.method} model has one output per input; --styles and "
                "--style-image need a munit or drit model."
            )
        if options.style_image is not None:
            try:
                example = network.target.taken_from(options.style_image).at_scale(network.spec.size)
                image = torch.from_numpy(network.target.encode(example.pixels, example.valid))[None]
            except PonomsError as error:
                raise PonomsError(f"--style-image: {error}") from error
            return [network.generator.encode_style(image.to(network.device))]
        if options.styles is None:
            return [central_style(network.generator)]
        return [*islice(random_styles(network.generator, options.seed), options.styles)]


def _like(source: Picture, pixels: np.ndarray, forms: Forms) -> Picture:
    """An output with its input's size, alpha, gaps and place."""
    _, format, target = forms
    is_labels, marker = target.labels is not None, None
    if source.valid is not None or source.no_data is not None:
        marker = marker_for(source.no_data, pixels.dtype)
    # Moving a label off the marker would invent a class, and only TIFF can declare one.
    declared = format in ("tiff", "npy") and not any(
        marker in label for label in target.labels or ()
    )
    return replace(
        source,
        pixels=Picture(pixels).resized(*source.size, is_labels).pixels,
        alpha=None if source.alpha is None else change_depth(source.alpha, target.depth),
        format=format,
        no_data=marker if declared else None,
        colour=target.colour,
        labels=is_labels,
    )
