"""Zeiss's CZI. Each scene is an image, put together from its tiles."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ponoms.media.formats.instrument import Acquisition, InstrumentFormat
from ponoms.media.grid import Grid, PixelSize, Quantity
from ponoms.media.image import MOST_MEGAPIXELS_HELD, Image, ReadOptions, megapixels
from ponoms.media.raster import Window

Block = tuple[Any, dict[str, range]]  # an entry of the file, and what it spans of each axis


def _scenes_in(file: Any) -> list[list[Block]]:
    """Without the smaller copies of a pyramid."""
    scenes: dict[int, list[Block]] = {}
    for entry in file.filtered_subblock_directory:
        axes = zip(entry.axes, entry.start, entry.shape, strict=True)
        spans = {name: range(start, start + length) for name, start, length in axes}
        if entry.stored_shape == entry.shape:
            scenes.setdefault(spans.pop("S", range(1)).start, []).append((entry, spans))
    return [scenes[number] for number in sorted(scenes)]


class Czi(InstrumentFormat):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(b"ZISRAWFILE")

    def count_images(self, path: Path) -> int:
        import czifile

        with czifile.CziFile(path, multifile=False) as file:
            return len(_scenes_in(file))

    def open(self, path: Path, options: ReadOptions) -> Image:
        import czifile

        with ExitStack() as opened:
            file: Any = opened.enter_context(czifile.CziFile(path, multifile=False))
            scenes = _scenes_in(file)
            blocks = scenes[options.image_among(len(scenes))]
            whole = {
                name: range(
                    min(x[name].start for _, x in blocks), max(x[name].stop for _, x in blocks)
                )
                for name in blocks[0][1]
            }
            lengths = {name.replace("0", "S"): len(span) for name, span in whole.items()}
            lengths["S"] = min(lengths["S"], 3)  # a fourth sample is always opaque

            def read(place: dict[str, int], window: Window) -> np.ndarray:
                rows, columns = (
                    whole[x][span.start : span.stop] for x, span in zip("YX", window, strict=True)
                )
                at = {
                    name: span[place.get(name, 0)]
                    for name, span in whole.items()
                    if name not in "YX0"
                }
                return _pasted(blocks, at, (rows, columns), lengths["S"], file.dtype)

            stated = ElementTree.fromstring(file.metadata())
            steps = {
                x.get("Id"): 1e6 * float(x.findtext("Value") or 0)
                for x in stated.iterfind(".//Scaling/Items/Distance")
            }
            channels = stated.iterfind(".//Information/Image/Dimensions/Channels/Channel")
            facts: dict[str, Any] = {
                "grid": Grid(
                    PixelSize.of(steps.get("X", 0), steps.get("Y", 0), "um", True),
                    Quantity(steps["Z"], "um") if steps.get("Z") else None,
                ),
                "channel_names": [channel.get("Name") for channel in channels],
                "is_scene": megapixels((lengths["Y"], lengths["X"])) > MOST_MEGAPIXELS_HELD,
            }
            block = len(blocks[0][1]["Y"]), len(blocks[0][1]["X"])
            image = Acquisition(path, file, lengths, file.dtype, read, options, block, **facts)
            opened.pop_all()
        return image


def _pasted(
    blocks: list[Block], at: dict[str, int], window: Window, samples: int, dtype: Any
) -> np.ndarray:
    """The window is in the file's own coordinates. What no tile covers is 0."""
    pixels = np.zeros((len(window[0]), len(window[1]), samples), dtype)
    for entry, spans in blocks:
        shared = [
            range(max(x.start, spans[name].start), min(x.stop, spans[name].stop))
            for x, name in zip(window, "YX", strict=True)
        ]
        if not all(shared) or any(number not in spans[name] for name, number in at.items()):
            continue
        index: dict[str, Any] = {name: number - spans[name].start for name, number in at.items()}
        index |= {
            name: slice(x.start - spans[name].start, x.stop - spans[name].start)
            for x, name in zip(shared, "YX", strict=True)
        }
        index |= {"S": 0, "0": slice(samples)}
        place = tuple(
            slice(x.start - span.start, x.stop - span.start)
            for x, span in zip(shared, window, strict=True)
        )
        pixels[place] = entry.data_segment().data()[tuple(index[name] for name in entry.axes)]
    return pixels


FORMAT = Czi("czi", (".czi",))
