"""Zeiss's CZI. Each scene is an image, put together from its tiles."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ponoms.media.formats.czi_blocks import Block, blocks_of, czi_file
from ponoms.media.formats.instrument import Acquisition, InstrumentFormat
from ponoms.media.grid import Grid, PixelSize, Quantity
from ponoms.media.image import MOST_MEGAPIXELS_HELD, Image, ReadOptions, megapixels
from ponoms.media.raster import Window


def _scenes_in(file: Any) -> list[list[Block]]:
    scenes: dict[int, list[Block]] = {}
    for block in blocks_of(file):
        scenes.setdefault(block.scene, []).append(block)
    return [scenes[number] for number in sorted(scenes)]


class Czi(InstrumentFormat):
    def recognises(self, path: Path, start: bytes) -> bool:
        return start.startswith(b"ZISRAWFILE")

    def count_images(self, path: Path) -> int:
        with czi_file(path) as file:
            return len(_scenes_in(file))

    def open(self, path: Path, options: ReadOptions) -> Image:
        with ExitStack() as opened:
            file: Any = opened.enter_context(czi_file(path))
            scenes = _scenes_in(file)
            blocks = scenes[options.image_among(len(scenes))]
            whole = {
                name: range(
                    min(x.spans[name].start for x in blocks),
                    max(x.spans[name].stop for x in blocks),
                )
                for name in blocks[0].spans
            }
            lengths = {name: len(span) for name, span in whole.items()}
            lengths["S"] = min(lengths["S"], 3)  # a fourth sample is always opaque
            dtype = np.result_type(*{block.dtype for block in blocks})

            def read(place: dict[str, int], window: Window) -> np.ndarray:
                rows, columns = (
                    whole[x][span.start : span.stop] for x, span in zip("YX", window, strict=True)
                )
                at = {
                    name: span[place.get(name, 0)]
                    for name, span in whole.items()
                    if name not in "YXS"
                }
                return _pasted(blocks, at, (rows, columns), lengths["S"], dtype)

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
            block = len(blocks[0].spans["Y"]), len(blocks[0].spans["X"])
            image = Acquisition(path, file, lengths, dtype, read, options, block, **facts)
            opened.pop_all()
        return image


def _pasted(
    blocks: list[Block], at: dict[str, int], window: Window, samples: int, dtype: Any
) -> np.ndarray:
    """The window is in the file's own coordinates. What no tile covers is 0."""
    pixels = np.zeros((len(window[0]), len(window[1]), samples), dtype)
    for block in blocks:
        spans = block.spans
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
        index["S"] = slice(samples)
        place = tuple(
            slice(x.start - span.start, x.stop - span.start)
            for x, span in zip(shared, window, strict=True)
        )
        pixels[place] = block.read()[tuple(index[name] for name in spans)]
    return pixels


FORMAT = Czi("czi", (".czi",))
