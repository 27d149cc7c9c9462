"""Translating pictures under one set of options: scale, depth, alpha and styles."""

import logging
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain
from ponoms.data.formats import FORMATS
from ponoms.data.picture import Picture, change_depth, resize, resize_shorter_side
from ponoms.inference.network import Network
from ponoms.networks.styles import Style, central_style, random_styles

log = logging.getLogger(__name__)

FAR_SCALE = 2.5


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

    def __post_init__(self) -> None:
        for name in ("resize", "tile", "styles"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise PonomsError(f"--{name} must be 1 or more, not {value}.")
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
        options, first = self.options, pictures[0]
        self.network.source.check_bands(first.pixels.shape[2])
        source = self._source(first.pixels)
        format, depth = self._output_form(first)
        inputs = [resize_shorter_side(picture.pixels, options.resize) for picture in pictures]
        for pixels in inputs:
            self._warn_if_unlike_training(pixels, source, depth)
        by_style = [
            self.network.run(inputs, source, depth, style, options.tile, options.scratch)
            for style in self.styles
        ]
        return [
            [
                replace(
                    picture,
                    pixels=resize(outputs[index], *picture.pixels.shape[:2]),
                    alpha=None if picture.alpha is None else change_depth(picture.alpha, depth),
                    format=format,
                )
                for outputs in by_style
            ]
            for index, picture in enumerate(pictures)
        ]

    def batch_limit(self, picture: Picture) -> int:
        height, width = picture.pixels.shape[:2]
        scale = (self.options.resize or min(height, width)) / min(height, width)
        return max(self.network.batch_limit(round(height * scale), round(width * scale)), 1)

    def _source(self, pixels: np.ndarray) -> Domain:
        source, limits = self.network.source, self.options.input_range
        if limits is None:
            return source
        depth = pixels.dtype.name
        return Domain(channels=source.channels, depth=depth, low=limits[:1], high=limits[1:])

    def _output_form(self, picture: Picture) -> tuple[str, str]:
        format = self.options.format or picture.format
        depth, held = picture.pixels.dtype.name, FORMATS[format].depths
        if self.options.format and held is not None and depth not in held:
            depth = held[-1]
        return format, self.options.depth or depth

    @torch.no_grad()
    def _styles(self) -> list[Style]:
        network, options = self.network, self.options
        if not network.spec.styled and (options.styles or options.style_image):
            raise PonomsError(
                f"A {network.spec.method} model has one output per input; --styles and "
                "--style-image need a munit or drit model."
            )
        if options.style_image is not None:
            example = resize_shorter_side(options.style_image.pixels, network.spec.size)
            try:
                image = torch.from_numpy(network.target.encode(example))[None]
            except PonomsError as error:
                raise PonomsError(f"--style-image: {error}") from error
            return [network.generator.encode_style(image.to(network.device))]
        if options.styles is None:
            return [central_style(network.generator)]
        return [*islice(random_styles(network.generator, options.seed), options.styles)]

    def _warn_if_unlike_training(self, pixels: np.ndarray, source: Domain, depth: str) -> None:
        spec, target = self.network.spec, self.network.target
        height, width = pixels.shape[:2]
        scale = min(height, width) / spec.size
        if spec.crop == "resize" and not self.options.resize and max(scale, 1 / scale) > FAR_SCALE:
            self._warn_once(
                "scale",
                f"An input is {width}×{height}, but the model was trained on images of about "
                f"{spec.size} px. If the result looks wrong, try --resize {spec.size}.",
            )
        sample = pixels[:: height // 64 + 1, :: width // 64 + 1].astype(np.float32)
        lows, highs = source.limits(pixels.dtype)
        low, high = float(lows.min()), float(highs.max())
        margin = (high - low) / 10
        clipped = ((sample < low - margin) | (sample > high + margin)).mean() > 0.05
        dim = pixels.dtype.name not in (source.depth, "uint8") and (sample < low + margin).all()
        if clipped or dim:
            self._warn_once(
                "range",
                f"An input's values are far from the range that the model expects, {low:g} to "
                f"{high:g}. State their own with --input-range LOW HIGH.",
            )
        if np.dtype(depth).itemsize < np.dtype(target.depth).itemsize and not self.options.depth:
            self._warn_once(
                "depth",
                f"Outputs are {depth}, so they lose the units of the model's {target.depth} "
                f"targets. To keep them, use --format tiff --depth {target.depth}.",
            )

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self.warned:
            self.warned.add(kind)
            log.warning("%s", message)
