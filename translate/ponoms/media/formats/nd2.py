"""Nikon's ND2. Each stage position is an image."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.media.formats.instrument import Acquisition, InstrumentFormat
from ponoms.media.grid import Grid, PixelSize, Quantity
from ponoms.media.image import Image, ReadOptions
from ponoms.media.raster import Window, slices


class Nd2(InstrumentFormat):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(b"\xda\xce\xbe\x0a") or (
            start[4:8] == b"jP  " and path.suffix.lower() == ".nd2"
        )

    def count_images(self, path: Path) -> int:
        import nd2  # slow to import

        with nd2.ND2File(path) as file:
            return file.sizes.get("P", 1)

    def open(self, path: Path, options: ReadOptions) -> Image:
        import nd2

        with ExitStack() as opened:
            file: Any = opened.enter_context(nd2.ND2File(path))
            lengths = dict(file.sizes)
            position = {"P": options.image_among(lengths.pop("P", 1))}
            loops = {name: n for name, n in file.sizes.items() if name not in "CYXS"}

            def read(place: dict[str, int], window: Window) -> np.ndarray:
                index = [(place | position).get(name, 0) for name in loops]
                frame = file.read_frame(
                    int(np.ravel_multi_index(index, [*loops.values()])) if loops else 0
                )
                frame = frame.reshape(lengths.get("C", 1), lengths["Y"], lengths["X"], -1)
                pixels = frame[place.get("C", 0)][slices(window)]
                return pixels[..., ::-1].copy() if "S" in lengths else pixels.copy()  # it is BGR

            channels, voxel = file.metadata.channels or [], file.voxel_size()
            known = channels[0].volume.axesCalibrated if channels else (False,) * 3
            periods = [x.parameters.periodMs for x in file.experiment if x.type == "TimeLoop"]
            grid = Grid(
                PixelSize.of(voxel.x, voxel.y, "um", True) if known[0] else None,
                Quantity(voxel.z, "um") if known[2] and "Z" in lengths else None,
                Quantity(periods[0], "ms") if any(periods) else None,
            )
            names = [x.channel.name for x in channels]
            image = Acquisition(
                path, file, lengths, file.dtype, read, options, grid=grid, channel_names=names
            )
            opened.pop_all()
        return image


FORMAT = Nd2("nd2", (".nd2",))
