"""A series as a volume. Of its headers, only geometry, units and the kind of scan are kept."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.basics.errors import PonomsError
from ponoms.media.damage import Damaged, Unsupported, naming
from ponoms.media.formats.dicom import codecs
from ponoms.media.formats.dicom.files import File, Frame, FrameTags, normal_of, read_file
from ponoms.media.formats.dicom.series import in_order, series_of
from ponoms.media.grid import Grid, PixelSize, VolumePosition
from ponoms.media.image import Calibration, Image, ReadOptions, Scan
from ponoms.media.raster import change_dtype
from ponoms.media.scratch import FileArray
from ponoms.media.volume import LPS, Stored, Volume

NO_UNITS = ("", "US", "NONE", "RELATIVE")


def open_series(path: Path, options: ReadOptions) -> Image:
    files = series_of(path)
    if not files:
        raise PonomsError("it holds no image")
    dataset = read_file(path).dataset
    frames = [frame for file in files for frame in read_file(file).frames]
    times, first = in_order(frames), frames[0]
    shape = first.size[1], first.size[0], len(times[0]), len(times)
    is_colour = dataset.SamplesPerPixel > 1 or dataset.PhotometricInterpretation == "PALETTE COLOR"
    channels, dtype = (3, "uint8") if is_colour else (1, _dtype(dataset))
    padding = None if is_colour else _padding(dataset)
    rescale_varies = len({frame.rescale for frame in frames}) > 1
    slope, intercept = (1.0, 0.0) if rescale_varies else first.rescale
    calibration = Calibration((slope,), (intercept,), _unit(dataset))
    is_calibrated = not is_colour and (calibration.unit or calibration.changes_numbers)
    dtype = "float32" if rescale_varies else dtype

    def values() -> Iterator[tuple[Frame, np.ndarray]]:
        for frame, pixels in chain.from_iterable(map(_frames_with_pixels, files)):
            if padding:
                is_padding = (padding[0] <= pixels) & (pixels <= padding[1])
                pixels = np.where(is_padding, np.nan if rescale_varies else padding[0], pixels)
            yield frame, pixels * frame.rescale[0] + frame.rescale[1] if rescale_varies else pixels

    def load() -> FileArray:
        decoded = values()
        decoded = chain([next(decoded)], decoded)  # a header that lies gets no scratch
        array = FileArray.temporary((*shape, channels), dtype)
        places = {x: (z, t) for t, slices in enumerate(times) for z, x in enumerate(slices)}
        for frame, pixels in decoded:
            array.mapped(writable=True)[:, :, *places[frame]] = pixels.swapaxes(0, 1)
        return array

    stored = Stored(shape, _position(times[0]), tuple(map(tuple, times)))
    facts: dict[str, Any] = {
        "calibration": calibration if is_calibrated else None,
        "no_data": padding[0] if padding and not rescale_varies else None,
        "is_rgb": is_colour,
        "scan": _scan(dataset),
    }
    image = Volume(path, "dicom", stored, channels, dtype, load, options, **facts)
    if first.origin is None:  # a radiograph or a cine loop has no place in the patient
        size = first.spacing and PixelSize.of(first.spacing[1], first.spacing[0], "mm", True)
        image.header = replace(image.header, grid=Grid(size or None))
    return image


def _dtype(dataset: Any) -> str:
    kind = "int" if dataset.get("PixelRepresentation") else "uint"
    return f"{kind if 'PixelData' in dataset else 'float'}{max(dataset.BitsAllocated, 8)}"


def _unit(dataset: Any) -> str:
    modality, stated = dataset.get("Modality"), FrameTags(dataset, 0).get("RescaleType")
    if modality == "CT":
        return "HU" if stated in (None, *NO_UNITS) else str(stated)
    unit = {"PT": dataset.get("Units"), "RTDOSE": dataset.get("DoseUnits")}.get(modality)
    if dataset.get("ConversionType") == "WSD":  # derived images state it as their rescale type
        unit = stated
    return "" if unit in (None, *NO_UNITS) else str(unit)


def _scan(dataset: Any) -> Scan:
    echo_time = FrameTags(dataset, 0).number("EchoTime", "EffectiveEchoTime")
    return Scan(str(dataset.get("Modality") or "OT"), echo_time)


def _position(slices: list[Frame]) -> VolumePosition:
    first, flip = slices[0], LPS[:3, :3]
    orientation = first.orientation or (1, 0, 0, 0, 1, 0)
    steps = np.reshape(orientation, (2, 3)) * np.array(first.spacing or (1, 1))[::-1, None]
    across, down = (steps @ flip).tolist()
    origins = np.array([frame.origin or (0, 0, 0) for frame in slices]) @ flip
    through = tuple((normal_of(orientation) * (first.thickness or 1) @ flip).tolist())
    lone_step = through if len(slices) == 1 else None
    return VolumePosition(
        tuple(across), tuple(down), tuple(map(tuple, origins.tolist())), lone_step
    )


def _padding(dataset: Any) -> list[int] | None:
    """Give its lowest and highest value, as they are read. Files often state the wrong sign."""
    stated = [dataset.get(name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    values = np.array([x for x in stated if isinstance(x, int)]).astype(_dtype(dataset))
    found = sorted(_bright_is_high(values, dataset).tolist())
    return [found[0], found[-1]] if found else None


def _bright_is_high(values: np.ndarray, dataset: Any) -> np.ndarray:
    if dataset.PhotometricInterpretation != "MONOCHROME1":
        return values
    return ~values if dataset.PixelRepresentation else 2**dataset.BitsStored - 1 - values


def _frames_with_pixels(path: Path) -> Iterator[tuple[Frame, np.ndarray]]:
    """Yield each frame with its height × width × channels."""
    with naming(path):
        file = read_file(path)
        yield from zip(file.frames, _pixels(file), strict=True)


def _pixels(file: File) -> Iterator[np.ndarray]:
    for pixels in _decoded(file.dataset):
        if file.dataset.PhotometricInterpretation == "PALETTE COLOR":
            from pydicom.pixels import apply_color_lut

            pixels = apply_color_lut(pixels, file.dataset)[..., :3]
        pixels = _bright_is_high(pixels, file.dataset)
        pixels = change_dtype(pixels, "uint8") if pixels.ndim == 3 else pixels[..., None]
        if not file.is_mosaic:
            yield pixels
            continue
        across = len(pixels) // file.frames[0].size[0]
        tiles = [tile for row in np.vsplit(pixels, across) for tile in np.hsplit(row, across)]
        yield from tiles[: len(file.frames)]


def _decoded(dataset: Any) -> Iterator[np.ndarray]:
    from pydicom import pixels

    codecs.register()
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        decoder = pixels.get_decoder(syntax)
    except NotImplementedError:
        raise Unsupported(f"its compression ({syntax.name})") from None
    is_plain = not syntax.is_compressed and "PixelData" in dataset
    if is_plain and len(dataset.PixelData) < pixels.utils.get_expected_length(dataset):
        raise Damaged
    options = pixels.as_pixel_options(dataset)
    plugin = codecs.PLUGIN if codecs.is_available(syntax) else ""
    for index in range(options["number_of_frames"]):
        # One at a time, since pydicom's iterator leaves out its corrections of sign.
        yield decoder.as_array(dataset, index=index, decoding_plugin=plugin, **options)[0]
