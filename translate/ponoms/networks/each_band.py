"""Giving a network of one band all the bands of an image, as a batch."""

import torch
from torch import Tensor

from ponoms.media.opponent import TO_OPPONENT
from ponoms.networks.architecture import Architecture, Generator, Stage, following
from ponoms.networks.predictions import as_error_channel, image_and_log_scale


class EachBand(Generator):
    """It wraps a generator that predicts an image and its error, and tiles in one pass."""

    rotation: Tensor | None
    tiling = "one pass"

    def __init__(self, inner: Generator, bands: int, is_colour: bool) -> None:
        super().__init__(Architecture(), bands, 2 * bands)
        self.inner, self.bands = inner, bands
        self.size_multiple, self.smallest_size = inner.size_multiple, inner.smallest_size
        self.peak_channels = bands * inner.peak_channels
        self.widest_channels = bands * inner.widest_channels
        rotation = torch.from_numpy(TO_OPPONENT).float() if is_colour else None
        self.register_buffer("rotation", rotation, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return self._joined(self.inner(self._split(x)))

    def stages(self) -> list[Stage]:
        *stages, last = following(Stage(self._split, (0,), 1, 1, 0), self.inner.stages())
        return [*stages, last._replace(run=lambda *maps: self._joined(last.run(*maps)))]

    def _split(self, x: Tensor) -> Tensor:
        x = x if self.rotation is None else _mixed(self.rotation, x)
        return x.flatten(0, 1)[:, None]

    def _joined(self, values: Tensor) -> Tensor:
        values = values.unflatten(0, (-1, self.bands)).transpose(1, 2).flatten(1, 2)
        if self.rotation is None:
            return values
        image, log_scale = image_and_log_scale(values)
        variance = _mixed(self.rotation.T.square(), (2 * log_scale).exp())
        return torch.cat([_mixed(self.rotation.T, image), as_error_channel(variance.sqrt())], 1)


def _mixed(matrix: Tensor, images: Tensor) -> Tensor:
    return torch.einsum("oc,nchw->nohw", matrix, images)
