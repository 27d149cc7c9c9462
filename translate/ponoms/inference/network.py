"""One direction of a model on one device: pixels in, pixels out, whole or tiled."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.devices import is_out_of_memory
from ponoms.basics.errors import PonomsError
from ponoms.data.domain import Domain
from ponoms.inference.cpu_layers import speed_up_for_cpu
from ponoms.inference.large_image import LargeImage, Tiling
from ponoms.media.picture import Picture, Size, Window, slices
from ponoms.networks.generators import padded_length, run_any_size
from ponoms.networks.styles import Style, style_arguments
from ponoms.weights.model_file import Model

HOST_MEMORY_BUDGET = 3e9
MOST_ELEMENTS = 0.95 * 2**31  # in a tensor, less a border: many kernels index with 32 bits
GPU_BATCH_PIXELS = 32 * 256 * 256
WHEN_NEEDED = Tiling()


class Network:
    def __init__(self, model: Model, reverse: bool, device: torch.device) -> None:
        self.spec, self.reverse, self.device = model.spec, reverse, device
        self.source, self.target = model.domains(reverse)
        self.generator = model.generator(reverse).to(device)
        if device.type == "cpu":
            speed_up_for_cpu(self.generator)

    def batch_limit(self, height: int, width: int) -> int:
        """How many such images to run at once; 0 if even one has to be tiled."""
        on_cuda = self.device.type == "cuda"
        memory = torch.cuda.mem_get_info(self.device)[1] / 2 if on_cuda else HOST_MEMORY_BUDGET
        pixels = padded_length(self.generator, height) * padded_length(self.generator, width)
        most_pixels = min(
            memory / (4 * self.generator.peak_channels),
            MOST_ELEMENTS / self.generator.widest_channels,
        )
        # Batches gain nothing on the CPU.
        return min(int(most_pixels / pixels), max(GPU_BATCH_PIXELS // pixels, 1) if on_cuda else 1)

    def fits(self, size: Size, tiling: Tiling) -> bool:
        """Whether such an image can be translated whole."""
        within = tiling.tile is None or max(size) <= tiling.tile
        return within and not tiling.skip_blank and self.batch_limit(*size) > 0

    @torch.no_grad()
    def run(
        self,
        images: list[Picture],
        source: Domain,
        target: Domain,
        style: Style = None,
        tiling: Tiling = WHEN_NEEDED,
    ) -> list[np.ndarray]:
        """Translate images of one shape. The domains are in the files' number types."""
        size = images[0].size
        if self.fits(size, tiling):
            try:
                batch = np.stack([source.encode(x.pixels, x.valid) for x in images])
                inputs = torch.from_numpy(batch).to(self.device)
                outputs = run_any_size(self.generator, inputs, *style_arguments(style, inputs))
                return [_pixels(output, target) for output in outputs.cpu()]
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
        joined = [np.empty((*size, target.channels), target.depth) for _ in images]
        for image, output in zip(images, joined, strict=True):
            for window, pixels in self.tiles(image.window, size, source, target, style, tiling):
                output[slices(window)] = pixels
        return joined

    def tiles(
        self,
        read: Callable[[Window], Picture],
        size: Size,
        source: Domain,
        target: Domain,
        style: Style,
        tiling: Tiling,
    ) -> Iterator[tuple[Window, np.ndarray]]:
        for window, values in LargeImage(self.generator, read, size, source, tiling).tiles(style):
            yield window, _pixels(values.cpu(), target)


def _pixels(values: Tensor, target: Domain) -> np.ndarray:
    array = values.numpy()
    if not np.isfinite(array).all():
        raise PonomsError("the model's output is not finite; its weights are damaged")
    return target.decode(array)
