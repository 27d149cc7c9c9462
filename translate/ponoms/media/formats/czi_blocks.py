"""A CZI's tiles, through czifile. Python 3.11 gets its release of 2019, which has other names."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from ponoms.media.damage import Unsupported


class Block(NamedTuple):
    scene: int
    spans: dict[str, range]  # along each axis of what `read` gives; the last is S, for samples
    dtype: np.dtype
    read: Callable[[], np.ndarray]


def czi_file(path: Path) -> Any:
    import czifile  # slow to import

    alone: dict[str, Any] = {} if sys.version_info >= (3, 12) else {"multifile": False}
    return czifile.CziFile(path, **alone)


def blocks_of(file: Any) -> Iterator[Block]:
    """List the tiles, without the smaller copies of a pyramid."""
    for entry in file.filtered_subblock_directory:
        if entry.file_part:
            raise Unsupported("a CZI in several files")
        if entry.stored_shape == entry.shape:
            yield _block(file, entry)


def _spans(names: Any, entry: Any) -> dict[str, range]:
    axes = zip(names, entry.start, entry.shape, strict=True)
    return {name: range(start, start + length) for name, start, length in axes}


if sys.version_info >= (3, 12):

    def _block(file: Any, entry: Any) -> Block:
        read = partial(_decoded, file, entry)
        return Block(entry.scene_index, _spans(entry.dims, entry), entry.pixel_type.dtype, read)

    def _decoded(file: Any, entry: Any) -> np.ndarray:
        return entry.read_segment_data(file).data()

else:
    BUILT_IN_COMPRESSIONS = (0, 1, 2, 4)
    ZSTD, ZSTD_WITH_HEADER = 5, 6

    def _block(file: Any, entry: Any) -> Block:
        spans = _spans(entry.axes, entry)
        scene = spans.pop("S", range(1)).start
        spans["S"] = spans.pop("0")
        shape = [*map(len, spans.values())]
        return Block(scene, spans, np.dtype(entry.dtype).base, partial(_decoded, entry, shape))

    def _decoded(entry: Any, shape: list[int]) -> np.ndarray:
        if entry.compression in BUILT_IN_COMPRESSIONS:
            return entry.data_segment().data().reshape(shape)
        if entry.compression not in (ZSTD, ZSTD_WITH_HEADER):
            raise Unsupported(f"CZI's compression {entry.compression}")
        packed, dtype = entry.data_segment().data(raw=True), np.dtype(entry.dtype).base
        header = packed[: packed[0]] if entry.compression == ZSTD_WITH_HEADER else b""
        size = int(np.prod(shape)) * dtype.itemsize
        content = np.frombuffer(imagecodecs.zstd_decode(packed[len(header) :], out=size), np.uint8)
        if header[1:3] == b"\1\1" and dtype.itemsize == 2:  # all low bytes come first
            content = content.reshape(2, -1).T.ravel()
        pixels = content.view(dtype).reshape(shape)
        return pixels[..., 2::-1]  # from blue, green and red
