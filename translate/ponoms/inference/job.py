"""Translating pictures under one set of options: scale, depth, alpha and styles."""

import logging
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import torch

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import DEPTHS, Domain
from ponoms.data.joined import has_seam, is_twice_as_wide
from ponoms.inference.network import Network
from ponoms.inference.output_form import fitting_format, output_depth
from ponoms.media.formats import FORMAT_OF_SUFFIX, FORMATS
from ponoms.media.no_data import marker_for
from ponoms.media.picture import Picture, change_depth
from ponoms.media.placement import Placement
from ponoms.networks.styles import Style, central_style, random_styles

log = logging.getLogger(__name__)

FAR_SCALE = 1.4


@dataclass(frozen=True)
class Options:
    resize: int | None = None
    tile: int | None = None
    scratch: Path | None = None
    format: str | None = None
    depth: str | None = None
    input_range: tuple[float, float] | None = None
    styles: int | None = None
    style_image: Picture | None = None
    seed: int = 0
    joined: bool = False

    def __post_init__(self) -> None:
        for name in ("resize", "tile", "styles"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise PonomsError(f"--{name} must be 1 or more, not {value}.")
        if self.depth not in (None, *DEPTHS):
            raise PonomsError(f"depth must name a number type, such as uint16; not {self.depth!r}.")
        if self.input_range and not self.input_range[0] < self.input_range[1]:
            raise PonomsError("--input-range takes the lowest value, then a higher one.")
        if self.styles and self.style_image:
            raise PonomsError("--styles and --style-image each choose the style; give only one.")


class Job:
    def __init__(self, network: Network, options: Options, warned: set[str] | None = None) -> None:
        self.network, self.options = network, options
        self.warned = set() if warned is None else warned
        self.styles = self._styles()

    def translate(self, pictures: list[Picture]) -> list[list[Picture]]:
        """For pictures of one shape, depth and format: each one's outputs, one for each style."""
        options = self.options
        pictures = [self._input_of(picture) for picture in pictures]
        outputs = []
        # Pictures of one type may still differ in their units.
        for (source, format, target), group in groupby(pictures, self._forms):
            alike = [*group]
            inputs = [
                picture.at_scale(options.resize, source.labels is not None) for picture in alike
            ]
            for picture in inputs:
                self._warn_if_unlike_training(picture, source)
            by_style = [
                self.network.run(inputs, source, target, style, options.tile, options.scratch)
                for style in self.styles
            ]
            for picture, *results in zip(alike, *by_style, strict=True):
                outputs.append([_like(picture, pixels, format, target) for pixels in results])
        return outputs

    def suffix_for(self, suffix: str) -> str:
        """An input's own, unless its format cannot hold the output."""
        format, target = FORMAT_OF_SUFFIX.get(suffix.lower()), self.network.target
        depth = self.options.depth or (target.depth if target.has_units else "uint8")
        fitting = format and fitting_format(format, depth, target)
        return FORMATS[fitting].suffixes[0] if fitting and fitting != format else suffix

    def batch_limit(self, picture: Picture) -> int:
        height, width = picture.size
        scale = (self.options.resize or min(height, width)) / min(height, width)
        return max(self.network.batch_limit(round(height * scale), round(width * scale)), 1)

    def _input_of(self, picture: Picture) -> Picture:
        network = self.network
        if self.options.joined:
            if picture.size[1] < 2:
                raise PonomsError("it is too narrow to be a joined A|B image")
            half = int((network.spec.direction == "BtoA") != network.reverse)
            picture = replace(picture.half(half), placement=Placement(picture.placement.pixel_size))
        elif network.spec.paired and is_twice_as_wide(picture) and has_seam(picture):
            self._warn_once(
                "joined",
                "An input looks like a joined A|B pair, and both its halves are being translated. "
                "--joined takes only the model's input half.",
            )
        return network.source.taken_from(picture)

    def _forms(self, picture: Picture) -> tuple[Domain, str, Domain]:
        """The domain to read it in, and its outputs' format and domain."""
        options, source, target = self.options, self.network.source, self.network.target
        depth = options.depth or output_depth(picture.pixels, source, target)
        format = options.format or fitting_format(picture.format, depth, target)
        if not options.depth and (held := FORMATS[format].depths) and depth not in held:
            depth = held[-1]
        same_units = target.can_keep_units_in(depth)
        if target.has_units and not (same_units or options.depth):
            self._warn_once(
                "depth",
                f"Outputs are {depth}, so they lose the units of the model's {target.depth} "
                "targets. To keep them, use --format tiff.",
            )
        if target.labels and not FORMATS[format].exact:
            self._warn_once(
                "labels", f"{format.upper()} blurs label maps; --format png keeps them."
            )
        if limits := options.input_range:
            stated = {"depth": picture.pixels.dtype.name, "low": limits[:1], "high": limits[1:]}
            source = source.model_copy(update=stated)
        return source.of(picture.pixels), format, target.in_type(depth, same_units)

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

    def _warn_if_unlike_training(self, picture: Picture, source: Domain) -> None:
        spec, pixels, (height, width) = self.network.spec, picture.pixels, picture.size
        scale = min(height, width) / spec.size
        if spec.crop == "resize" and not self.options.resize and max(scale, 1 / scale) > FAR_SCALE:
            self._warn_once(
                "scale",
                f"An input is {width}×{height}, but the model was trained on images of about "
                f"{spec.size} px. If the result looks wrong, try --resize {spec.size}.",
            )
        sample = pixels[:: height // 64 + 1, :: width // 64 + 1].astype(np.float32)
        low, high = min(source.low), max(source.high)
        margin = (high - low) / 10
        clipped = ((sample < low - margin) | (sample > high + margin)).mean() > 0.05
        foreign = (
            source.depth not in (self.network.source.depth, "uint8")
            and not self.options.input_range
        )
        dim = foreign and (sample < low + margin).all()
        if clipped or dim:
            self._warn_once(
                "range",
                f"An input's values are far from the range that the model expects, {low:g} to "
                f"{high:g}. State their own with --input-range LOW HIGH.",
            )

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self.warned:
            self.warned.add(kind)
            log.warning("%s", message)


def _like(source: Picture, pixels: np.ndarray, format: str, target: Domain) -> Picture:
    """An output with its input's size, alpha, gaps and place."""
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
    )
