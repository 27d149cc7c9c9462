"""A series as a volume. Of its headers, only geometry and number types are kept."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.formats.dicom import codecs
from ponoms.media.formats.dicom.series import Frame, dataset_of, frames_of, in_order, series_of
from ponoms.media.grid import Grid, PixelSize, VolumePosition
from ponoms.media.image import Calibration, Image, ReadOptions
from ponoms.media.raster import change_dtype
from ponoms.media.scratch import FileArray
from ponoms.media.volume import LPS, Stored, Volume


def open_series(path: Path, options: ReadOptions) -> Image:
    dataset = dataset_of(path)
    frames = [x for file in series_of(path) for x in frames_of(file, dataset_of(file))]
    times, first = in_order(frames), frames[0]
    shape = int(dataset.Columns), int(dataset.Rows), len(times[0]), len(times)
    is_colour = dataset.SamplesPerPixel > 1 or dataset.PhotometricInterpretation == "PALETTE COLOR"
    kind = "int" if dataset.get("PixelRepresentation") else "uint"
    dtype = "uint8" if is_colour else f"{kind}{max(dataset.BitsAllocated, 8)}"
    unit = "HU" if dataset.get("Modality") == "CT" else ""
    values: Calibration | None = Calibration(first.rescale[:1], first.rescale[1:], unit)
    padding = _padding(dataset, dtype)
    if varies := len({frame.rescale for frame in frames}) > 1:
        values, dtype = None, "float32"
    elif is_colour or not (unit or first.rescale != (1, 0)):
        values = None
    channels = 3 if is_colour else 1

    def load() -> FileArray:
        array = FileArray.temporary((*shape, channels), dtype)
        places = {x: (z, t) for t, slices in enumerate(times) for z, x in enumerate(slices)}
        for file, of_file in groupby(frames, lambda frame: frame.path):
            for frame, pixels in zip(of_file, _pixels(file), strict=True):
                if padding:
                    is_padding = (padding[0] <= pixels) & (pixels <= padding[1])
                    pixels = np.where(is_padding, np.nan if varies else padding[0], pixels)
                pixels = pixels * frame.rescale[0] + frame.rescale[1] if varies else pixels
                array.mapped(writable=True)[:, :, *places[frame]] = pixels.swapaxes(0, 1)
        return array

    stored = Stored(shape, _position(times[0]), tuple(map(tuple, times)))
    marker = padding[0] if padding and not varies else None
    facts: dict[str, Any] = {"calibration": values, "no_data": marker, "is_rgb": is_colour}
    image = Volume(path, "dicom", stored, channels, dtype, load, options, **facts)
    if first.origin is None:  # a radiograph or a cine loop has no place in the patient
        size = first.spacing and PixelSize.of(first.spacing[1], first.spacing[0], "mm", True)
        image.header = replace(image.header, grid=Grid(size or None))
    return image


def _position(slices: list[Frame]) -> VolumePosition:
    first, flip = slices[0], LPS[:3, :3]
    directions = np.reshape(first.orientation or (1, 0, 0, 0, 1, 0), (2, 3))
    across, down = (directions * np.array(first.spacing or (1, 1))[::-1, None] @ flip).tolist()
    origins = np.array([frame.origin or (0, 0, 0) for frame in slices]) @ flip
    return VolumePosition(tuple(across), tuple(down), tuple(map(tuple, origins.tolist())))


def _padding(dataset: Any, dtype: str) -> list[int] | None:
    """Its lowest and highest stored value. Files often give them the wrong sign."""
    stated = [dataset.get(name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    found = sorted(np.array([x for x in stated if isinstance(x, int)]).astype(dtype).tolist())
    return [found[0], found[-1]] if found else None


def _pixels(path: Path) -> Iterator[np.ndarray]:
    """Each frame, as height × width × channels."""
    from pydicom import pixels

    codecs.register()
    dataset = dataset_of(path, with_pixels=True)
    syntax, shown = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
    try:
        pixels.get_decoder(syntax)
    except NotImplementedError:
        raise PonomsError(f"its compression ({syntax.name}) cannot be read") from None
    for frame in pixels.iter_pixels(dataset):
        if shown == "PALETTE COLOR":
            frame = pixels.apply_color_lut(frame, dataset)[..., :3]
        if shown == "MONOCHROME1":  # its low values are bright
            frame = ~frame if dataset.PixelRepresentation else 2**dataset.BitsStored - 1 - frame
        yield change_dtype(frame, "uint8") if frame.ndim == 3 else frame[..., None]
