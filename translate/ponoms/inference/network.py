"""One direction of a model on one device: values in [-1, 1] in, named outputs out."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import copy

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.devices import full_float32
from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain
from ponoms.inference.cpu_layers import speed_up_for_cpu
from ponoms.inference.tiling import Tiler, is_local
from ponoms.media.raster import Raster, Size, Window
from ponoms.networks.each_band import EachBand
from ponoms.networks.generators import padded_length, run_any_size
from ponoms.networks.predictions import LAPLACE_FACTOR
from ponoms.networks.styles import Style, style_arguments
from ponoms.settings.translation import TranslationSettings
from ponoms.weights.extrapolation import gain_beyond_range
from ponoms.weights.model_file import Interval, Model

HOST_MEMORY_BUDGET, MEMORY_FOR_TILES = 3e9, 1e9
MOST_ELEMENTS = 0.95 * 2**31  # in a tensor, less a border: many kernels index with 32 bits
MOST_PIXELS_UNSTREAMED = 2**20  # a CPU is hardly slower on tiles, which need far less memory
# On an H100, 32 images at once each take twice as long as 8. A CPU gains only on tiny images.
GPU_BATCH_PIXELS, CPU_BATCH_PIXELS = 8 * 256 * 256, 128 * 256

IMAGE = "image"  # the output that every network has
UNCERTAINTY = "uncertainty"  # the half-width of an interval: -1 is none, and 1 the whole range
NamedOutputs = dict[str, np.ndarray]  # each float32 channels × height × width


class Network:
    def __init__(self, model: Model, reverse: bool, device: torch.device) -> None:
        self.spec, self.reverse, self.device = model.spec, reverse, device
        self.source, self.target = model.domains(reverse)
        self.has_uncertainty = model.spec.has_uncertainty
        self.generator = model.generator(reverse).to(device)
        # Around work that takes so many bytes. The page makes its jobs share them.
        self.claim: Callable[[float], AbstractContextManager[object]] = nullcontext
        self._gain = gain_beyond_range(self.generator, self.source, self.target)
        if device.type == "cpu":
            speed_up_for_cpu(self.generator)

    def for_bands(self, source: Domain) -> "Network":
        """Give the network that takes a file of this domain."""
        if not self.source.takes_any_image or source.channels == 1:
            return self
        network = copy(self)
        network.generator = EachBand(self.generator, source.channels, source.colour)
        network.generator.to(self.device)
        return network

    def batch_limit(self, height: int, width: int) -> int:
        """How many such images to run at once; 0 if even one has to be tiled."""
        on_cuda = self.device.type == "cuda"
        memory = torch.cuda.mem_get_info(self.device)[1] / 2 if on_cuda else HOST_MEMORY_BUDGET
        pixels = padded_length(self.generator, height) * padded_length(self.generator, width)
        most_pixels = min(
            memory / (4 * self.generator.peak_channels),
            MOST_ELEMENTS / self.generator.widest_channels,
        )
        if not on_cuda and self.generator.tiling == "one pass":
            most_pixels = min(most_pixels, MOST_PIXELS_UNSTREAMED / self.generator.bands)
        useful = GPU_BATCH_PIXELS if on_cuda else CPU_BATCH_PIXELS
        return min(int(most_pixels / pixels), max(useful // pixels, 1))

    @torch.no_grad()
    @full_float32()
    def run(self, images: np.ndarray, style: Style) -> list[NamedOutputs]:
        """From N × channels × height × width, of any size."""
        inputs = torch.from_numpy(images).to(self.device)
        with self.claim(4 * self.generator.peak_channels * inputs[:, 0].numel()):
            results = run_any_size(self.generator, inputs, *style_arguments(style, inputs))
        return [*map(self._named, results.cpu())]

    def is_local(self, settings: TranslationSettings) -> bool:
        return is_local(self.generator, settings)

    def tiler(
        self,
        read: Callable[[Window], Raster],
        size: Size,
        source: Domain,
        style: Style,
        settings: TranslationSettings,
    ) -> Callable[[Window], Iterator[tuple[Window, NamedOutputs]]]:
        """Gives the tiles within a window."""
        tiler = Tiler(self.generator, read, size, source, style, settings)

        def tiles(within: Window) -> Iterator[tuple[Window, NamedOutputs]]:
            with full_float32(), self.claim(MEMORY_FOR_TILES):
                for window, values in tiler.tiles(within):
                    yield window, self._named(values.cpu())

        return tiles

    def extrapolated(self, outputs: NamedOutputs, input: Raster, source: Domain) -> NamedOutputs:
        """Add what the network did not see of values far beyond its range, by its linear way.

        That is a guess, so the interval grows by all of it.
        """
        if self._gain is None:
            return outputs
        values = source.encode(input.pixels, input.mask)
        if (seen := source.compressed(values)) is values:
            return outputs
        added = np.tensordot(self._gain.cpu().numpy(), values - seen, 1)
        return {
            name: x + (added if name == IMAGE else np.abs(added)) for name, x in outputs.items()
        }

    def _named(self, values: Tensor) -> NamedOutputs:
        if not np.isfinite(values.numpy()).all():
            raise PonomsError("the model's output is not finite; its weights are damaged")
        outputs = {IMAGE: self.spec.image_of(values[None])[0].numpy()}
        if self.has_uncertainty:
            interval = self.spec.interval or Interval(factor=LAPLACE_FACTOR)
            log_scale = self.spec.log_scale_of(values[None])[0]
            half_widths = interval.factor * (interval.exponent * log_scale).exp()
            outputs[UNCERTAINTY] = half_widths.numpy() - 1
        return outputs
