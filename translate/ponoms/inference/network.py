"""One direction of a model on one device: pixels in, pixels out, whole or tiled."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.devices import is_out_of_memory
from ponoms.basics.errors import PonomsError
from ponoms.basics.files import cache_folder
from ponoms.data.domain import Domain
from ponoms.inference.cpu_layers import speed_up_for_cpu
from ponoms.inference.operations import CannotTile
from ponoms.inference.scratch import Window
from ponoms.inference.tile_plan import TilePlan
from ponoms.inference.tiling import TiledRun, tiles_in_one_pass
from ponoms.media.picture import Picture
from ponoms.networks.generators import mirrored, padded_length, run_any_size
from ponoms.networks.styles import Style, style_arguments
from ponoms.weights.model_file import Model

HOST_MEMORY_BUDGET = 3e9
MOST_ELEMENTS = 0.95 * 2**31  # in a tensor, less a border: many kernels index with 32 bits
GPU_BATCH_PIXELS = 32 * 256 * 256
BY_LAYERS_TILE = 512
ONE_PASS_TILE = 1536  # large, since each is computed with a wide halo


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

    @torch.no_grad()
    def run(
        self,
        images: list[Picture],
        source: Domain,
        target: Domain,
        style: Style = None,
        tile: int | None = None,
        scratch: Path | None = None,
    ) -> list[np.ndarray]:
        """Translate images of one shape. The domains are in the files' number types."""
        height, width = images[0].size
        if (tile is None or max(height, width) <= tile) and self.batch_limit(height, width):
            try:
                batch = torch.from_numpy(
                    np.stack([source.encode(x.pixels, x.valid) for x in images])
                )
                batch = batch.to(self.device)
                outputs = run_any_size(self.generator, batch, *style_arguments(style, batch))
                return [_pixels(output, target) for output in outputs.cpu()]
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
        return [self._tiled(image, source, target, style, tile, scratch) for image in images]

    def _tiled(
        self,
        image: Picture,
        source: Domain,
        target: Domain,
        style: Style,
        tile: int | None,
        scratch: Path | None,
    ) -> np.ndarray:
        size = image.size

        def read(window: Window) -> Tensor:
            rows, columns = (
                mirrored(span.start, span.stop, length).numpy()
                for span, length in zip(window, size, strict=True)
            )
            part = image.mapped(lambda values: values[np.ix_(rows, columns)])
            values = source.encode(part.pixels, part.valid)
            return torch.from_numpy(values)[None].to(self.device)

        generator = self.generator
        padded = [padded_length(generator, length) for length in size]
        if generator.tiling == "one pass":
            tiles = tiles_in_one_pass(generator, read, padded, tile or ONE_PASS_TILE)
        elif generator.tiling == "by layers":
            side = generator.smallest_size
            probe = torch.zeros(1, source.channels, side, side, device=self.device)
            run = TiledRun(
                TilePlan(generator, probe, *style_arguments(style, probe)), read, *padded
            )
            tiles = run.tiles(tile or BY_LAYERS_TILE, scratch or cache_folder("scratch"))
        else:
            raise CannotTile("it does not state how")
        output = np.empty((*size, target.channels), target.depth)
        for (rows, columns), values in tiles:
            place = output[rows.start : rows.stop, columns.start : columns.stop]
            place[:] = _pixels(values[0].cpu(), target)[: place.shape[0], : place.shape[1]]
        return output


def _pixels(values: Tensor, target: Domain) -> np.ndarray:
    array = values.numpy()
    if not np.isfinite(array).all():
        raise PonomsError("the model's output is not finite; its weights are damaged")
    return target.decode(array)
