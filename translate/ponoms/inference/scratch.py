"""Feature maps too large for memory, kept in scratch files."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ponoms.basics.errors import PonomsError
from ponoms.layers.image_norms import channel_moments
from ponoms.media.picture import Window


def require_space(folder: Path, needed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise PonomsError(
            f"tiling needs {needed / 1e9:.1f} GB of scratch space, but {folder} has "
            f"{free / 1e9:.1f} GB free. Name a larger place with --scratch, or add --approximate; "
            "a light generator needs neither"
        )


class StoredMap:
    """Float32, height × width × channels, with each channel's statistics.

    It is read and written rather than mapped, since mapped pages count as resident memory. The
    file has no name, so the system removes it however the process ends.
    """

    def __init__(self, folder: Path, channels: int, width: int) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.channels, self.width = channels, width
        self._count = 0
        self._sums = torch.zeros(2, channels, dtype=torch.float64)

    def write(self, window: Window, tile: Tensor) -> None:
        values = tile[0].permute(1, 2, 0).contiguous()
        flat = values.view(-1, self.channels)
        local = torch.stack(channel_moments(flat)).cpu().double()
        self._sums += len(flat) * torch.stack([local[0], local[1] + local[0].square()])
        self._count += len(flat)
        for row, line in zip(window[0], values.cpu().numpy(), strict=True):
            self._seek(row, window[1].start)
            self.file.write(line)

    def read(self, window: Window) -> Tensor:
        values = np.empty((len(window[0]), len(window[1]), self.channels), np.float32)
        for row, line in zip(window[0], values, strict=True):
            self._seek(row, window[1].start)
            self.file.readinto(line.data)
        return torch.from_numpy(values)[None].permute(0, 3, 1, 2)

    def statistics(self) -> tuple[Tensor, Tensor]:
        """Each channel's mean and biased variance."""
        mean, mean_square = self._sums / self._count
        return mean, (mean_square - mean.square()).clamp(min=0)

    def _seek(self, row: int, column: int) -> None:
        self.file.seek((row * self.width + column) * self.channels * 4)
