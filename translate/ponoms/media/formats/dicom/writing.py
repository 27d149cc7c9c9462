"""A derived series, in its input's study: a file for each slice, or one for a clip or a dose."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ponoms.media.formats.dicom import classes
from ponoms.media.formats.dicom.classes import DerivedSeries, decimals
from ponoms.media.formats.dicom.files import Frame, read_file
from ponoms.media.image import Header, Scan
from ponoms.media.raster import full_scale, quantise
from ponoms.media.scratch import FileArray
from ponoms.media.tiles import Tile
from ponoms.media.volume import Stored, gathered

DICOM_DTYPES = ("uint8", "uint16", "int16")


@dataclass(frozen=True)
class Encoding:
    """How values are stored: each is its number × slope + intercept."""

    dtype: str
    slope: float
    intercept: float
    padding: float | None

    @staticmethod
    def of(header: Header) -> "Encoding":
        values = header.calibration
        slope, intercept = (values.scale[0], values.offset[0]) if values else (1, 0)
        return Encoding(header.dtype, slope, intercept, header.no_data)

    def values_of(self, numbers: np.ndarray) -> np.ndarray:
        """No-data becomes NaN."""
        values = numbers.astype(np.float64) * self.slope + self.intercept
        return np.where(numbers == self.padding, np.nan, values)

    def numbers_of(self, values: np.ndarray) -> np.ndarray:
        numbers = (values - self.intercept) / self.slope
        return quantise(np.nan_to_num(numbers, nan=self.padding or 0), self.dtype)


def becomes_folder(frames: list[Frame]) -> bool:
    """Whether these frames are slices, which get a file each."""
    is_one_dose = bool(frames) and frames[0].is_dose and frames[0].path == frames[-1].path
    return len(frames) > 1 and all(frame.origin for frame in frames) and not is_one_dose


def write_series(path: Path, header: Header, tiles: Iterator[Tile]) -> None:
    stored, given = Stored.of(header), Encoding.of(header)
    places = {x: (z, t) for t, slices in enumerate(stored.own) for z, x in enumerate(slices)}
    is_folder = becomes_folder([*places])
    if is_folder:
        path.mkdir()
    in_one_file = sorted(places, key=lambda frame: frame.place_in_file)
    is_plain = (given.slope, given.intercept) == (1, 0) and given.dtype in ("uint8", "uint16")
    series = DerivedSeries(
        header.scan or Scan("OT"),
        is_colour=header.channels == 3,
        is_plain=is_plain,
        is_bytes=is_plain and given.dtype == "uint8",
        slices=stored.shape[2],
    )
    source_of = lru_cache(1)(read_file)
    with gathered(header, stored, tiles) as array:
        extremes = _extremes(array, given)
        for number, frames in enumerate([[x] for x in places] if is_folder else [in_one_file], 1):
            source = source_of(frames[0].path)
            dataset = series.image(source, frames, number)
            pixels = np.stack([array.mapped()[:, :, *places[x]].swapaxes(0, 1) for x in frames])
            if series.is_colour:
                _set_pixels(dataset, pixels, "RGB")
            else:
                wanted = _encoding_for(dataset.SOPClassUID, given, extremes)
                numbers = pixels if wanted == given else wanted.numbers_of(given.values_of(pixels))
                _set_pixels(dataset, numbers[..., 0], "MONOCHROME2")
                _describe_values(dataset, source.dataset, wanted, header, extremes)
            content = BytesIO()  # pydicom would hide the cause of a failed write
            dataset.save_as(content, enforce_file_format=True)
            (path / f"{number:05}.dcm" if is_folder else path).write_bytes(content.getbuffer())


def _extremes(array: FileArray, encoding: Encoding) -> tuple[float, float, bool]:
    """Find the lowest and the highest value, and whether any is missing."""
    low, high, has_no_data = np.inf, -np.inf, False
    for place in np.ndindex(array.shape[2:4]):
        values = encoding.values_of(array.mapped()[:, :, *place])
        known = values[np.isfinite(values)]
        low, high = known.min(initial=low), known.max(initial=high)
        has_no_data |= known.size < values.size
    return (float(low), float(high), has_no_data) if low <= high else (0, 0, has_no_data)


def _encoding_for(kind: str, given: Encoding, extremes: tuple[float, float, bool]) -> Encoding:
    """Keep the targets' own, as far as the class allows."""
    low, high, has_no_data = extremes
    peak = max(-low, high) or 1
    if kind == classes.DOSE:  # it has no intercept and no padding
        return Encoding("uint32" if low >= 0 else "int32", _shortened(peak / 2e9), 0, None)
    if given.dtype not in DICOM_DTYPES or (kind == classes.PET and given.intercept):
        is_whole = "int" in given.dtype and (given.slope, given.intercept) == (1, 0)
        slope = 1 if is_whole and peak < 2**15 else _shortened(peak / 32000)
        given = Encoding("int16", slope, 0, -(2**15) if has_no_data else None)
    if kind == classes.WORD_CLIP and given.dtype == "int16":  # it has no sign
        padding = None if given.padding is None else given.padding + 2**15
        return Encoding("uint16", given.slope, given.intercept - 2**15 * given.slope, padding)
    holds_bytes = kind in (classes.CAPTURE, classes.BYTE_CLIP, *classes.RADIOGRAPHS)
    return replace(given, dtype="uint16") if given.dtype == "uint8" and not holds_bytes else given


def _shortened(number: float) -> float:
    """Round it to what the file will state."""
    return float(f"{number:.8g}")


def _set_pixels(dataset: Any, frames: np.ndarray, photometric: str) -> None:
    dataset.Rows, dataset.Columns = frames.shape[1:3]
    dataset.PhotometricInterpretation = photometric
    dataset.SamplesPerPixel = 3 if photometric == "RGB" else 1
    if photometric == "RGB":
        dataset.PlanarConfiguration = 0
    if len(frames) > 1:
        dataset.NumberOfFrames = len(frames)
    dataset.BitsAllocated = dataset.BitsStored = 8 * frames.itemsize
    dataset.HighBit, dataset.PixelRepresentation = (
        dataset.BitsStored - 1,
        int(frames.dtype.kind == "i"),
    )
    content = frames.astype(frames.dtype.newbyteorder("<")).tobytes()
    dataset.add_new("PixelData", "OB" if frames.itemsize == 1 else "OW", content)


def _describe_values(
    dataset: Any,
    source: Any,
    encoding: Encoding,
    header: Header,
    extremes: tuple[float, float, bool],
) -> None:
    kind, unit = dataset.SOPClassUID, header.calibration.unit if header.calibration else ""
    if kind == classes.DOSE:
        dataset.DoseGridScaling = decimals(encoding.slope)
        dataset.DoseUnits = "GY" if unit == "GY" else "RELATIVE"
        if encoding.dtype == "int32":  # only an error may be negative
            dataset.DoseType = "ERROR"
        return
    dataset.RescaleSlope = decimals(encoding.slope)
    dataset.RescaleIntercept = decimals(encoding.intercept)
    if kind == classes.PET:
        dataset.Units = unit or "NONE"
    elif kind == classes.CT:
        dataset.RescaleType = unit or "HU"
    else:
        is_unspecified = kind in (classes.BYTE_CLIP, *classes.RADIOGRAPHS)
        dataset.RescaleType = "US" if is_unspecified else unit or "US"
    if encoding.padding is not None and encoding.padding == np.clip(
        encoding.padding, *full_scale(encoding.dtype)
    ):
        sign = "SS" if encoding.dtype == "int16" else "US"
        dataset.add_new("PixelPaddingValue", sign, int(encoding.padding))
    if source.get("PresentationIntentType") != "FOR PROCESSING":  # which allows no window
        low, high, _ = extremes
        dataset.WindowCenter = decimals((low + high) / 2)
        dataset.WindowWidth = decimals(max(high - low, 1))
